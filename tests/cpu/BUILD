# The CPU's runtime: its methods, threads, memory and stack.

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tests/support:cases.bzl", "cases_test")

cases_test(name = "accumulate_test")

cases_test(
    name = "allocation_test",
    tags = ["own_malloc"],
    deps = ["//tests/support:samples"],
)

cc_test(
    name = "architecture_test",
    size = "small",
    srcs = ["architecture_test.cc"],
    copts = ["-O0"],
    deps = [
        "//examples:aggregations",
        "//runtime/cpu/platform",
        "@skatter_tools//:gtest_main",
    ],
)

cases_test(
    name = "cgroup_test",
    deps = ["//runtime"],
)

cases_test(
    name = "changing_index_test",
    optimised = True,
)

cases_test(
    name = "choice_test",
    optimised = True,
)

cases_test(name = "large_calls_test")

cases_test(name = "radix_partition_test")

cases_test(
    name = "radix_sort_test",
    optimised = True,
    deps = ["//runtime"],
)

cases_test(name = "private_copies_test")

cases_test(
    name = "stack_test",
    optimised = True,
    tags = ["no_sanitizer"],  # A sanitizer makes every frame larger.
    deps = ["//tests/support:samples"],
)

cases_test(
    name = "threads_test",
    deps = ["//tests/support:samples"],
)

cases_test(name = "ungrouped_test")

cases_test(name = "adjacent_gradients_test")
