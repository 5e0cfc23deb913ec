load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@rules_python//python:defs.bzl", "py_test")

# ./bazelw run //examples:message_passing -- [FILE.mtx]
cc_binary(
    name = "message_passing",
    srcs = [
        "features.h",
        "message_passing.cc",
        "report.cc",
        "report.h",
    ],
    deps = [
        ":graph",
        ":matrix_market",
        "//:skatter_cpp",
        "//benchmarks:memcpy",
        "@tools//:abseil",
    ],
)

py_test(
    name = "message_passing_test",
    size = "small",
    srcs = ["message_passing_test.py"],
    data = [":message_passing"],
)

cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = [
        "graph.h",
        "random.h",
    ],
    deps = ["@tools//:abseil"],
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = ["graph_test.cc"],
    deps = [
        ":graph",
        "@tools//:gtest_main",
    ],
)

cc_library(
    name = "matrix_market",
    srcs = ["matrix_market.cc"],
    hdrs = ["matrix_market.h"],
    deps = [
        ":graph",
        "@tools//:abseil",
    ],
)

cc_test(
    name = "matrix_market_test",
    size = "small",
    srcs = ["matrix_market_test.cc"],
    deps = [
        ":matrix_market",
        "@tools//:abseil",
        "@tools//:gtest_main",
    ],
)
