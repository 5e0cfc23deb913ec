# Strips and tiles of tensors with any strides, and copies between them.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "layout",
    visibility = [
        "//runtime/cpu:__pkg__",
        "//runtime/cpu/gather:__pkg__",
        "//runtime/cpu/reduce:__pkg__",
        "//runtime/cpu/scatter:__pkg__",
        "//runtime/cpu/softmax:__pkg__",
        "//runtime/cpu/unique:__pkg__",
    ],
    deps = [
        "//runtime/cpu:env",
        "//templates:cpu_interfaces",
    ],
)
