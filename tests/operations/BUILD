# What each operation computes, through the public interfaces. The same cases run on CUDA.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tests/support:cases.bzl", "QUICK_TO_COMPILE", "cases_test")

CPP_API_TESTS = glob(["*cpp*_test.cc"])

TESTS = [
    source.removesuffix(".cc")
    for source in glob(
        ["*_test.cc"],
        exclude = CPP_API_TESTS,
    )
]

OPTIMISED = [
    "large_test",
    "plan_test",
    "property_test",
    "scatter_property_test",
]

[
    cases_test(
        name = name,
        optimised = name in OPTIMISED,
        deps = ["//runtime"] if name == "unique_test" else [],
    )
    for name in TESTS
]

# The sizes of the ABI's structs are the host's business alone.
cc_library(
    name = "cases_for_cuda",
    testonly = True,
    visibility = ["//tests/cuda:__pkg__"],
    deps = [name + "_cases" for name in TESTS if name != "abi_test"],
)

# The C++ API asks for no more than C++17.
[
    cc_test(
        name = source.removesuffix(".cc"),
        srcs = [source],
        copts = QUICK_TO_COMPILE + [
            "-std=c++17",
            "-Wextra",
        ],
        deps = [
            "//:skatter_cpp",
            "@skatter_tools//:gtest_main",
        ],
    )
    for source in CPP_API_TESTS
]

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
