# Softmax over segments, and over the rows of a COO tensor.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "softmax",
    visibility = ["//runtime/cpu:__pkg__"],
    deps = [
        "//runtime/cpu/gather",
        "//runtime/cpu/index",
        "//runtime/cpu/layout",
        "//runtime/cpu/sort",
    ],
)
