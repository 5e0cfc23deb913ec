load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:copts.bzl", "LIBRARY_COPTS")
load("//generators:kernels.bzl", "dispatch_table", "matrix_header")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "c_header",
    hdrs = ["include/skatter.h"],
    includes = ["include"],
    deps = ["@tools//:dlpack"],
)

cc_library(
    name = "cpp_header",
    hdrs = glob(["include/**/*.hpp"]),
    includes = ["include"],
    deps = [
        ":c_header",
        "@tools//:abseil",
    ],
)

matrix_header(name = "matrix.h")

CORE_SRCS = [
    "cpu/isa.cc",
    "status.cc",
]

CORE_HDRS = [
    "cpu/isa.h",
    "status.h",
    "table.h",
]

# What the table and the tests share with the rest.
cc_library(
    name = "core",
    srcs = CORE_SRCS,
    hdrs = CORE_HDRS + [":matrix.h"],
    copts = LIBRARY_COPTS,
    linkstatic = True,
    deps = [":c_header"],
)

dispatch_table(
    name = "table",
    deps = [":core"],
)

cc_library(
    name = "runtime",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = CORE_SRCS + CORE_HDRS + ["include/*"],
    ),
    copts = LIBRARY_COPTS,
    linkopts = ["-pthread"],
    linkstatic = True,
    deps = [
        ":c_header",
        ":core",
        ":table",
        "//templates:cpu_interfaces",
    ],
)
