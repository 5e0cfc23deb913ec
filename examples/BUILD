load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@rules_python//python:defs.bzl", "py_test")
load("//:defs.bzl", "skatter_library")
load("//python/tests:pytest.bzl", "pytest_test")
load("//third_party:launch.bzl", "py_in_environment")

# The example compiles only the kernels that it calls.
skatter_library(
    name = "aggregations",
    dtypes = ["float32"],
    ops = [
        "segment_max",
        "segment_mean",
    ],
    visibility = ["//tests/cpu:__pkg__"],
)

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
        ":aggregations",
        ":graph",
        ":matrix_market",
        "//benchmarks:memcpy",
        "//runtime:cpp_header",
        "@skatter_tools//:abseil",
    ],
)

py_test(
    name = "message_passing_test",
    size = "small",
    srcs = ["message_passing_test.py"],
    data = [":message_passing"],
)

C99 = [
    "-std=c99",
    "-Wall",
    "-Wextra",
    "-pedantic",
]

# ./bazelw run //examples:unique_gather_transpose
cc_binary(
    name = "unique_gather_transpose",
    srcs = ["unique_gather_transpose.c"],
    copts = C99,
    deps = ["//:skatter"],
)

cc_binary(
    name = "unique_gather_transpose_without_malloc",
    testonly = True,
    srcs = [
        "refuse_malloc.c",
        "unique_gather_transpose.c",
    ],
    copts = C99,
    linkopts = ["-Wl,--wrap=malloc"],
    deps = ["//:skatter"],
)

pytest_test(
    name = "unique_gather_transpose_test",
    data = [":unique_gather_transpose_without_malloc"],
    tags = ["no_sanitizer"],
)

cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = [
        "graph.h",
        "random.h",
    ],
    deps = ["@skatter_tools//:abseil"],
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = ["graph_test.cc"],
    deps = [
        ":graph",
        "@skatter_tools//:gtest_main",
    ],
)

cc_library(
    name = "matrix_market",
    srcs = ["matrix_market.cc"],
    hdrs = ["matrix_market.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        ":graph",
        "@skatter_tools//:abseil",
    ],
)

cc_test(
    name = "matrix_market_test",
    size = "small",
    srcs = ["matrix_market_test.cc"],
    deps = [
        ":matrix_market",
        "@skatter_tools//:abseil",
        "@skatter_tools//:gtest_main",
    ],
)

# These are meant for the release archive, and //tests/outside builds them from that.
cc_binary(
    name = "c_consumer",
    srcs = ["embed_c/main.c"],
    copts = C99,
    deps = ["//:skatter"],
)

cc_binary(
    name = "cmake_consumer",
    srcs = glob([
        "embed_cmake/*.h",
        "embed_cmake/*.cc",
    ]),
    deps = ["//:skatter"],
)

exports_files(
    ["graph_attention.py"],
    visibility = ["//:__subpackages__"],
)

# ./bazelw run //examples:graph_attention -- [EDGES]
py_in_environment(
    name = "graph_attention",
    args = ["$(location graph_attention.py)"],
    data = ["graph_attention.py"],
    environment = "//python/tests/pytorch:environment.yml",
    deps = ["//python:skatter"],
)
