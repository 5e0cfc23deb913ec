# What every device shares: tensors, indices, the arena, the dispatch table and the trace.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:header.bzl", "matrix_header")
load("//runtime:library.bzl", "runtime_library")

package(default_visibility = ["//:__subpackages__"])

matrix_header(name = "matrix.h")

cc_library(
    name = "matrix",
    hdrs = [":matrix.h"],
    deps = ["//runtime:c_header"],
)

# It links only beside a dispatch table.
runtime_library(
    name = "core",
    deps = [":matrix"],
)
