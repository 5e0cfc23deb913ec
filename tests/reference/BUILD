load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "reference",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # A product is rounded before it is added.
    copts = ["-ffp-contract=off"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//runtime:c_header",
        "//tests/support:array",
    ],
)
