# Sorts keys, and turns ids into groups.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "sort",
    visibility = [
        "//runtime/cpu:__pkg__",
        "//runtime/cpu/reduce:__pkg__",
        "//runtime/cpu/scatter:__pkg__",
        "//runtime/cpu/softmax:__pkg__",
        "//runtime/cpu/unique:__pkg__",
    ],
    deps = ["//runtime/cpu/index"],
)
