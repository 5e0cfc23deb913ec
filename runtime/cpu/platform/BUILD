# All that is particular to a processor or to Linux.

load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "platform",
    visibility = [
        "//python:__pkg__",
        "//runtime:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//runtime/core",
        "//runtime/cpu:tuning",
    ],
)
