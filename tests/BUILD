load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//generators:matrix.bzl", "DEVICES")
load("//generators:tests.bzl", "CPU_VARIANT_TESTS", "cpu_variant_tests", "cuda_tests", "cuda_variant_cases")
load("//python/tests:pytest.bzl", "pytest_test")

# The time of these files goes into compiling GoogleTest's macros, not into running them.
QUICK_TO_COMPILE = ["-O0"]

SUPPORT = [
    "//tests/reference",
    "//tests/support",
    "//tests/support:array",
    "@skatter_tools//:gtest_main",
]

cc_library(
    name = "variant_checks",
    testonly = True,
    srcs = glob(["variants/*.cc"]),
    hdrs = glob(["variants/*.h"]),
    deps = SUPPORT,
)

# Makes :cpu_float32 and its like.
cpu_variant_tests(
    name = "variants",
    deps = [":variant_checks"],
)

CPP_API_TESTS = glob(["*cpp*_test.cc"])

# These spend their time in the reference or in their own loops.
OPTIMISED = [
    "changing_index_test.cc",
    "large_test.cc",
    "plan_test.cc",
    "property_test.cc",
    "radix_sort_test.cc",
    "scatter_property_test.cc",
    "stack_test.cc",
]

TESTS = glob(
    ["*_test.cc"],
    exclude = CPP_API_TESTS,
)

EXTRA_DEPS = {
    "allocation_test.cc": ["//tests/support:samples"],
    "cgroup_test.cc": ["//runtime"],
    "stack_test.cc": ["//tests/support:samples"],
    "threads_test.cc": ["//tests/support:samples"],
    "radix_sort_test.cc": ["//runtime"],
    "table_test.cc": ["//tests/emulator:skatter_cuda"],
    "unique_test.cc": ["//runtime"],
}

TAGS = {
    "allocation_test.cc": ["own_malloc"],
    "stack_test.cc": ["no_sanitizer"],  # A sanitizer makes every frame larger.
    "table_test.cc": ["emulated"],
}

# Each file is compiled once, for its own test and for the CUDA programs.
[
    (
        cc_library(
            name = source.replace("_test.cc", "_cases"),
            testonly = True,
            srcs = [source],
            copts = [] if source in OPTIMISED else QUICK_TO_COMPILE,
            deps = SUPPORT + ["//runtime:cpp_header"] + EXTRA_DEPS.get(source, []),
            alwayslink = True,
        ),
        cc_test(
            name = source.removesuffix(".cc"),
            tags = TAGS.get(source, []),
            deps = [source.replace("_test.cc", "_cases")],
        ),
    )
    for source in TESTS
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

filegroup(
    name = "kernel_objects",
    srcs = ["//runtime:cpu"],
    output_group = "objects",
)

pytest_test(
    name = "build_test",
    data = CPU_VARIANT_TESTS + [
        ":cuda_emulated",
        ":kernel_objects",
        "//tests/emulator:table.cc",
    ],
    tags = ["no_sanitizer"],
)

# ---- CUDA ----------------------------------------------------------------------------------------

# These are about the host: its structs, allocations, paths, buckets, sort, table and threads.
ONLY_FOR_CPU = [
    "abi_test.cc",
    "allocation_test.cc",
    "cgroup_test.cc",
    "changing_index_test.cc",
    "cpu_paths_test.cc",
    "dealt_test.cc",
    "radix_sort_test.cc",
    "shared_index_test.cc",
    "stack_test.cc",
    "table_test.cc",
    "threads_test.cc",
]

CUDA_CHECKS = {family: "variants/cuda/{}.cc".format(family) for family in DEVICES["cuda"]}

cc_library(
    name = "cuda_checks",
    testonly = True,
    srcs = glob(
        ["variants/cuda/*.cc"],
        allow_empty = True,
        exclude = CUDA_CHECKS.values(),
    ),
    hdrs = glob(["variants/cuda/*.h"]),
    copts = QUICK_TO_COMPILE,
    deps = SUPPORT + [
        ":variant_checks",
        "//tests/cuda:support",
    ],
)

[
    cc_library(
        name = "cuda_check_" + family,
        testonly = True,
        srcs = [source],
        copts = QUICK_TO_COMPILE,
        deps = [
            ":cuda_checks",
            "//templates:cuda_" + family,
        ],
        alwayslink = True,
    )
    for family, source in CUDA_CHECKS.items()
]

cuda_variant_cases(
    name = "cuda_variants",
    deps = [":cuda_checks"],
)

CUDA_CASES = [
    ":cuda_variants",
    "//tests/cuda:contract_cases",
    "//tests/cuda:main",
] + [":cuda_check_" + family for family in CUDA_CHECKS] + [
    source.replace("_test.cc", "_cases")
    for source in TESTS
    if source not in ONLY_FOR_CPU
]

cc_test(
    name = "cuda_emulated",
    timeout = "long",
    shard_count = 4,
    tags = ["emulated"],
    deps = CUDA_CASES + ["//tests/cuda:emulated"],
)

# The tests below run all of it between them.
cc_test(
    name = "cuda_gpu",
    timeout = "long",
    tags = ["manual"],
    visibility = ["//tests:__subpackages__"],
    deps = CUDA_CASES + ["//tests/cuda:gpu"],
)

alias(
    name = "gpu_bundle",
    testonly = True,
    actual = "//tests/bundle:gpu_bundle",
)

# Makes :cuda_float32 and its like too.
cuda_tests(
    name = "cuda_operations",
    program = ":cuda_gpu",
)
