# Scatters, and reductions by ids.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "scatter",
    visibility = ["//runtime/cpu:__pkg__"],
    deps = [
        "//runtime/cpu/index",
        "//runtime/cpu/layout",
        "//runtime/cpu/reduce",
        "//runtime/cpu/sort",
    ],
)
