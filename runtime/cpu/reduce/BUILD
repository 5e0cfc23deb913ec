# Folds groups, and computes the gradients of folds.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "reduce",
    visibility = [
        "//runtime/cpu:__pkg__",
        "//runtime/cpu/scatter:__pkg__",
    ],
    deps = [
        "//runtime/cpu/gather",
        "//runtime/cpu/index",
        "//runtime/cpu/layout",
        "//runtime/cpu/sort",
    ],
)
