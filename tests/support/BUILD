load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:tests.bzl", "needs_source")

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
    deps = ["@skatter_tools//:dlpack"],
)

# The library with only its public header, so that a change inside it recompiles no test.
cc_library(
    name = "library",
    implementation_deps = ["//:skatter"],
    deps = ["//runtime:c_header"],
)

needs_source(name = "needs.cc")

cc_library(
    name = "checkpoint",
    hdrs = ["checkpoint.h"],
)

cc_library(
    name = "needs_guard",
    srcs = [
        "needs.cc",
        "needs.h",
        "needs_guard.cc",
    ],
    linkopts = [
        "-Wl,--wrap=_ZN7skatter8internal7FindRowERKNS0_3KeyE",
        "-Wl,--wrap=_ZN7skatter8internal10CheckBuiltENS0_7RequestENS0_6DeviceENS0_3IsaE",
    ],
    deps = [
        ":checkpoint",
        "//runtime/core",
        "@skatter_tools//:gtest_main",
    ],
    alwayslink = True,
)

cc_library(
    name = "samples",
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    copts = ["-O0"],
    deps = [":catalogue"],
)

cc_library(
    name = "catalogue",
    srcs = ["catalogue.cc"],
    hdrs = ["catalogue.h"],
    copts = ["-O0"],
    deps = [":support"],
)

# Calls the library, and judges what it gives.
cc_library(
    name = "support",
    srcs = [
        "backward_call.cc",
        "changes.cc",
        "compare.cc",
        "dot_call.cc",
        "gather_call.cc",
        "plan.cc",
        "scatter_call.cc",
        "segment_call.cc",
        "softmax_call.cc",
        "trace.cc",
        "transpose_call.cc",
        "unique_call.cc",
    ],
    hdrs = [
        "backward_call.h",
        "changes.h",
        "compare.h",
        "dot_call.h",
        "effort.h",
        "gather_call.h",
        "isa.h",
        "plan.h",
        "reductions.h",
        "scatter_call.h",
        "segment_call.h",
        "softmax_call.h",
        "trace.h",
        "transpose_call.h",
        "unique_call.h",
    ],
    implementation_deps = [":needs_guard"],
    deps = [
        ":array",
        ":checkpoint",
        ":library",
        "//runtime/core",
        "//runtime/cpu/platform",
        "//tests/reference",
        "@skatter_tools//:gtest_main",
    ],
)
