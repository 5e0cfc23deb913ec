"""Builds the hand-written test files."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

# The time of most test files goes into compiling GoogleTest's macros, not into running them.
QUICK_TO_COMPILE = ["-O0"]

SUPPORT = [
    "//tests/reference",
    "//tests/support",
    "//tests/support:array",
    "@skatter_tools//:gtest_main",
]

def cases_test(name, deps = [], optimised = False, **kwargs):
    """Tests <name>.cc, whose cases are also the library <name>_cases, for the CUDA programs.

    Args:
      name: the test's name.
      deps: what the file needs beside the common support.
      optimised: for a file that spends its time in the reference or in its own loops.
      **kwargs: for the test.
    """
    cc_library(
        name = name + "_cases",
        testonly = True,
        srcs = [name + ".cc"],
        copts = [] if optimised else QUICK_TO_COMPILE,
        deps = SUPPORT + ["//runtime:cpp_header"] + deps,
        alwayslink = True,
    )
    cc_test(name = name, deps = [name + "_cases"], **kwargs)
