load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:copts.bzl", "GCC_COPTS", "LIBRARY_COPTS")
load("//generators:header.bzl", "matrix_header")
load("//generators:kernels.bzl", "cpu_kernels", "cuda_kernels")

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

matrix_header(name = "core/matrix.h")

cc_library(
    name = "matrix",
    hdrs = [":core/matrix.h"],
    deps = [":c_header"],
)

CORE_SRCS = [
    "cpu/platform/isa.cc",
    "core/status.cc",
]

CORE_HDRS = [
    "cpu/platform/isa.h",
    "core/status.h",
    "core/table.h",
]

# What the table and the tests share with the rest.
cc_library(
    name = "core",
    srcs = CORE_SRCS,
    hdrs = CORE_HDRS,
    copts = LIBRARY_COPTS,
    linkstatic = True,
    deps = [
        ":c_header",
        ":matrix",
    ],
)

cpu_kernels(
    name = "cpu",
    from_flags = True,
)

cuda_kernels(
    name = "cuda",
    from_flags = True,
)

config_setting(
    name = "gcc",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "gcc"},
)

# It is the same for every slice, and links only beside a table.
cc_library(
    name = "runtime",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = CORE_SRCS + CORE_HDRS + ["include/*"],
    ),
    copts = LIBRARY_COPTS + select({
        ":gcc": GCC_COPTS,
        "//conditions:default": [],
    }),
    linkopts = ["-pthread"],
    linkstatic = True,
    deps = [
        ":c_header",
        ":core",
        "//templates:cpu_interfaces",
        "//templates:cuda_interfaces",
    ],
)
