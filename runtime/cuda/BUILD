# The steps on CUDA. They reach the kernels through the dispatch table, and need no toolkit.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "cuda",
    visibility = ["//runtime/operations:__pkg__"],
    deps = [
        "//runtime/core",
        "//templates:cpu_interfaces",
        "//templates:cuda_interfaces",
    ],
)
