# Gathers.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "gather",
    visibility = [
        "//runtime/cpu:__pkg__",
        "//runtime/cpu/reduce:__pkg__",
        "//runtime/cpu/softmax:__pkg__",
    ],
    deps = [
        "//runtime/cpu/index",
        "//runtime/cpu/layout",
    ],
)
