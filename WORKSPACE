workspace(name = "skatter")

load("//third_party:repositories.bzl", "skatter_repositories")

skatter_repositories()

register_toolchains("@tools//:python_toolchain")
