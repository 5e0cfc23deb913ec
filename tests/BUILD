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

CPP_API_TESTS = glob(["*cpp*_test.cc"])

# These spend their time in the reference or in their own loops.
OPTIMISED = [
    "large_test.cc",
    "plan_test.cc",
    "property_test.cc",
    "radix_sort_test.cc",
    "scatter_property_test.cc",
]

[
    cc_test(
        name = source.removesuffix(".cc"),
        srcs = [source],
        copts = [] if source in OPTIMISED else QUICK_TO_COMPILE,
        deps = SUPPORT + ["//:skatter_cpp"],
    )
    for source in glob(
        ["*_test.cc"],
        exclude = CPP_API_TESTS,
    )
]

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
            "@tools//:gtest_main",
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

pytest_test(
    name = "build_test",
    data = VARIANT_TESTS + [
        "//runtime",
        "//runtime:core",
        "//runtime:table_archives",
    ],
)
