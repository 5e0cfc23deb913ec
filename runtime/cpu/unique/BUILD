# Finds the distinct values or rows of a tensor.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "unique",
    visibility = ["//runtime/cpu:__pkg__"],
    deps = [
        "//runtime/cpu/layout",
        "//runtime/cpu/sort",
    ],
)
