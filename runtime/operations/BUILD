# The C ABI: each operation's checks, and its flow of steps on any device.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "operations",
    visibility = ["//runtime:__pkg__"],
    deps = [
        "//runtime/core",
        "//runtime/cpu:executor",
        "//runtime/cuda",
    ],
)
