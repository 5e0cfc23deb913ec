load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//generators:tests.bzl", "VARIANT_TESTS", "variant_tests")
load("//python/tests:pytest.bzl", "pytest_test")

# The time of these files goes into compiling GoogleTest's macros, not into running them.
QUICK_TO_COMPILE = ["-O0"]

SUPPORT = [
    "//:skatter",
    "//tests/reference",
    "//tests/support",
    "//tests/support:array",
    "@tools//:gtest_main",
]

cc_library(
    name = "variant_checks",
    testonly = True,
    srcs = glob([
        "variants/*.cc",
        "variants/*_cases.h",
    ]),
    hdrs = ["variants/checks.h"],
    deps = SUPPORT,
)

# Makes :cpu_float32 and its like.
variant_tests(
    name = "variants",
    deps = [":variant_checks"],
)

[
    cc_test(
        name = topic + "_test",
        srcs = [topic + "_test.cc"],
        copts = copts,
        deps = SUPPORT,
    )
    for topic, copts in {
        "abi": QUICK_TO_COMPILE,
        "acceptance": QUICK_TO_COMPILE,
        "allocation": QUICK_TO_COMPILE,
        "bad_input": QUICK_TO_COMPILE,
        "edge_cases": QUICK_TO_COMPILE,
        "gather": QUICK_TO_COMPILE,
        "large": [],
        "plan": [],
        "property": [],
        "radix_sort": [],
        "scatter_property": [],
        "table": QUICK_TO_COMPILE,
        "threads": QUICK_TO_COMPILE,
        "workspace": QUICK_TO_COMPILE,
    }.items()
]

cc_test(
    name = "transpose_test",
    srcs = ["transpose_test.cc"],
    copts = QUICK_TO_COMPILE,
    deps = SUPPORT + ["//:skatter_cpp"],
)

cc_test(
    name = "softmax_test",
    srcs = ["softmax_test.cc"],
    copts = QUICK_TO_COMPILE,
    deps = SUPPORT + ["//:skatter_cpp"],
)

cc_test(
    name = "unique_test",
    srcs = ["unique_test.cc"],
    copts = QUICK_TO_COMPILE,
    deps = SUPPORT + ["//:skatter_cpp"],
)

cc_test(
    name = "cpp_api_test",
    srcs = ["cpp_api_test.cc"],
    copts = QUICK_TO_COMPILE + [
        "-std=c++17",
        "-Wextra",
    ],
    deps = [
        "//:skatter_cpp",
        "@tools//:gtest_main",
    ],
)

cc_test(
    name = "gather_cpp_test",
    srcs = ["gather_cpp_test.cc"],
    copts = QUICK_TO_COMPILE + [
        "-std=c++17",
        "-Wextra",
    ],
    deps = [
        "//:skatter_cpp",
        "@tools//:gtest_main",
    ],
)

cc_test(
    name = "scatter_test",
    srcs = ["scatter_test.cc"],
    copts = QUICK_TO_COMPILE,
    deps = SUPPORT + ["//:skatter_cpp"],
)

cc_test(
    name = "c_api_test",
    srcs = ["c_api_test.c"],
    copts = [
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
    ],
    deps = ["//:skatter"],
)

pytest_test(
    name = "build_test",
    data = VARIANT_TESTS + [
        "//runtime",
        "//runtime:core",
        "//runtime:table_archives",
    ],
)

[
    cc_test(
        name = topic + "_backward_test",
        srcs = [topic + "_backward_test.cc"],
        copts = QUICK_TO_COMPILE,
        deps = SUPPORT + ["//:skatter_cpp"],
    )
    for topic in ["index", "segment"]
]
