# All that is particular to a processor or to Linux.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//runtime:library.bzl", "runtime_library")

runtime_library(
    name = "platform",
    hdrs = glob([
        "*.h",
        "*/processor.h",
    ]),
    visibility = [
        "//python:__pkg__",
        "//runtime:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//runtime/core",
        "//runtime/cpu:tuning",
    ],
)

cc_library(
    name = "vectors",
    textual_hdrs = glob(["*/vectors.h"]),
    visibility = ["//templates:__pkg__"],
)
