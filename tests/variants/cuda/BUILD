# A generated case for each row of CUDA's dispatch table. //tests/cuda has the programs that run them.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:matrix.bzl", "DEVICES")
load("//generators:tests.bzl", "cuda_variant_cases")
load("//tests/support:cases.bzl", "QUICK_TO_COMPILE", "SUPPORT")

package(default_testonly = True)

cc_library(
    name = "checks",
    srcs = [family + ".cc" for family in DEVICES["cuda"]],
    hdrs = ["checks.h"],
    copts = QUICK_TO_COMPILE,
    deps = SUPPORT + [
        "//templates:cuda_interfaces",
        "//tests/cuda:support",
        "//tests/variants:checks",
    ],
    alwayslink = True,
)

cuda_variant_cases(
    name = "cases",
    visibility = ["//tests/cuda:__pkg__"],
    deps = [":checks"],
)
