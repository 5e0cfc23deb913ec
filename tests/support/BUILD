load("@rules_cc//cc:defs.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

# Test data. It depends on nothing of the library, so the reference may use it.
cc_library(
    name = "array",
    srcs = [
        "array.cc",
        "guarded_buffer.cc",
        "random.cc",
        "values.cc",
    ],
    hdrs = [
        "array.h",
        "dtype.h",
        "guarded_buffer.h",
        "half.h",
        "random.h",
        "values.h",
    ],
    deps = ["@tools//:dlpack"],
)

# Calls the library, and judges what it gives.
cc_library(
    name = "support",
    srcs = [
        "backward_call.cc",
        "compare.cc",
        "gather_call.cc",
        "plan.cc",
        "scatter_call.cc",
        "segment_call.cc",
        "softmax_call.cc",
        "transpose_call.cc",
        "unique_call.cc",
    ],
    hdrs = [
        "backward_call.h",
        "compare.h",
        "gather_call.h",
        "isa.h",
        "plan.h",
        "scatter_call.h",
        "segment_call.h",
        "softmax_call.h",
        "transpose_call.h",
        "unique_call.h",
    ],
    deps = [
        ":array",
        "//:skatter",
        "//runtime:core",
        "//tests/reference",
        "@tools//:gtest_main",
    ],
)
