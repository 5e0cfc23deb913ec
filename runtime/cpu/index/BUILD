# Checks indices, and turns coordinates into slots.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "index",
    visibility = ["//runtime/cpu:__subpackages__"],
    deps = [
        "//runtime/cpu:env",
        "//templates:cpu_interfaces",
    ],
)
