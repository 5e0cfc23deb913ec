load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:kernels.bzl", "cpu_kernels", "cuda_kernels")
load("//runtime/cpu/platform:architectures.bzl", "ARCHITECTURES")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "c_header",
    hdrs = ["include/skatter.h"],
    includes = ["include"],
    deps = ["@skatter_tools//:dlpack"],
)

cc_library(
    name = "cpp_header",
    hdrs = glob(["include/**/*.hpp"]),
    includes = ["include"],
    deps = [
        ":c_header",
        "@skatter_tools//:abseil",
    ],
)

filegroup(
    name = "public_headers",
    srcs = glob(["include/**"]) + ["@skatter_tools//:dlpack/dlpack/dlpack.h"],
)

cpu_kernels(
    name = "cpu",
    from_flags = True,
)

cuda_kernels(
    name = "cuda",
    from_flags = True,
)

[
    config_setting(
        name = "gcc_" + cpu,
        constraint_values = ["@platforms//cpu:" + cpu],
        flag_values = {"@bazel_tools//tools/cpp:compiler": "gcc"},
    )
    for cpu in ARCHITECTURES
]

# It is the same for every slice, and links only beside a dispatch table.
alias(
    name = "runtime",
    actual = "//runtime/operations",
)
