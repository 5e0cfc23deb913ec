# Threads, and the ways to share work between them.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "parallel",
    linkopts = ["-pthread"],
    visibility = ["//runtime/cpu:__subpackages__"],
    deps = [
        "//runtime/core",
        "//runtime/cpu:tuning",
        "//runtime/cpu/platform",
    ],
)
