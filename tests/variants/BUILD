# A generated test for each row of the CPU's dispatch table, and tests of the tables themselves.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:tests.bzl", "CPU_VARIANT_TESTS", "cpu_variant_tests")
load("//python/tests:pytest.bzl", "pytest_test")
load("//tests/support:cases.bzl", "SUPPORT", "cases_test")

cc_library(
    name = "checks",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tests/variants/cuda:__pkg__"],
    deps = SUPPORT,
)

# Makes :cpu_float32 and its like.
cpu_variant_tests(
    name = "variants",
    deps = [":checks"],
)

cases_test(
    name = "table_test",
    tags = ["emulated"],
    deps = ["//tests/emulator:skatter_cuda"],
)

filegroup(
    name = "kernel_objects",
    srcs = ["//runtime:cpu"],
    output_group = "objects",
)

pytest_test(
    name = "build_test",
    data = CPU_VARIANT_TESTS + [
        ":kernel_objects",
        "//tests/cuda:cuda_emulated",
        "//tests/emulator:table.cc",
    ],
    tags = ["no_sanitizer"],
    target_compatible_with = ["@platforms//cpu:x86_64"],  # It reads x86-64's instructions.
)
