load("@rules_python//python:defs.bzl", "py_binary")

py_binary(
    name = "render",
    srcs = ["render.py"],
    visibility = ["//:__subpackages__"],
)
