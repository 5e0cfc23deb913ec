load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "tuning",
    srcs = [],
    hdrs = ["tuning.h"],
    visibility = ["//runtime/cpu:__subpackages__"],
    deps = ["//runtime/core"],
)

runtime_library(
    name = "env",
    srcs = [],
    hdrs = ["env.h"],
    visibility = ["//runtime/cpu:__subpackages__"],
    deps = [
        "//runtime/core",
        "//runtime/cpu/parallel",
    ],
)

runtime_library(
    name = "executor",
    srcs = [],
    hdrs = ["executor.h"],
    visibility = ["//runtime/operations:__pkg__"],
    deps = [
        "//runtime/cpu/gather",
        "//runtime/cpu/index",
        "//runtime/cpu/layout",
        "//runtime/cpu/reduce",
        "//runtime/cpu/scatter",
        "//runtime/cpu/softmax",
        "//runtime/cpu/sort",
        "//runtime/cpu/unique",
    ],
)
