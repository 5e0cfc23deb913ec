load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//:defs.bzl", "skatter_library")
load("//python/tests:pytest.bzl", "pytest_test")

pytest_test(
    name = "archive_test",
    srcs = ["surface.py"],
    data = [
        "abi.txt",
        "//:dist",
    ],
    tags = ["no_sanitizer"],
)

pytest_test(
    name = "host_test",
    data = [
        "plugin.c",
        "//:dist",
    ],
    tags = ["no_sanitizer"],
)

# That test compiles this. Here it is for the linter.
cc_library(
    name = "plugin",
    testonly = True,
    srcs = ["plugin.c"],
    linkstatic = True,
    deps = ["//runtime:c_header"],
)

skatter_library(
    name = "gathers",
    dtypes = ["float64"],
    isas = ["avx2"],
    ops = ["gather"],
)

cc_test(
    name = "slice_test",
    size = "small",
    srcs = ["slice_test.cc"],
    copts = ["-O0"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
    deps = [
        ":gathers",
        "//runtime/cpu/platform",
        "@skatter_tools//:gtest_main",
    ],
)

skatter_library(
    name = "bags",
    dtypes = ["uint8"],
    isas = ["baseline"],
    ops = ["segment_wide_sum"],
)

cc_test(
    name = "bags_test",
    size = "small",
    srcs = ["bags_test.cc"],
    copts = ["-O0"],
    deps = [
        ":bags",
        "@skatter_tools//:gtest_main",
    ],
)
