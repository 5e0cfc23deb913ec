load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_library")

package(default_visibility = ["//:__subpackages__"])

py_library(
    name = "skatter",
    srcs = ["skatter/__init__.py"],
    data = [
        "skatter/_native.pyi",
        "skatter/_native.so",
        "skatter/py.typed",
    ],
    imports = ["."],
)

cc_binary(
    name = "skatter/_native.so",
    srcs = glob([
        "native/*.cc",
        "native/*.h",
    ]),
    additional_linker_inputs = ["native/exports.lds"],
    copts = ["-fvisibility=hidden"],
    linkopts = ["-Wl,--version-script=$(location native/exports.lds)"],
    linkshared = True,
    deps = [
        "//:skatter",
        "@tools//:nanobind",
        "@tools//:numpy",
    ],
)
