"""Turns the matrix into tests."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//runtime/cpu/platform:architectures.bzl", "ARCHITECTURES")
load(":jinja.bzl", "jinja_file")
load(":matrix.bzl", "DTYPES", "VARIANTS")
load(":operations.bzl", "OPERATIONS", "needs_of")

CPU_VARIANT_TESTS = ["cpu_" + dtype for dtype in DTYPES]

def _cases(name, device, dtypes):
    variants = [v for v in VARIANTS if v.device == device and v.dtype in dtypes]
    jinja_file(
        name = name + "_test.cc",
        template = "//templates:variants_test.cc.j2",
        device = device,
        of_architecture = lambda cpu: {
            "variants": [v for v in variants if device != "cpu" or v.isa in ARCHITECTURES[cpu].isas],
        },
    )
    return [name + "_test.cc"]

def needs_source(name):
    """Makes the file `name`, which defines what tests/support/needs.h declares."""
    jinja_file(
        name = name,
        template = "//templates:needs.cc.j2",
        needs = [
            [needs_of(operation, dtype) if dtype in entry.dtypes else [] for dtype in DTYPES]
            for operation, entry in OPERATIONS.items()
        ],
    )

def cpu_variant_tests(name, deps):
    """Makes a test cpu_<dtype> for each dtype, with a case for each variant.

    Args:
      name: a suite of them all.
      deps: what provides tests/variants/checks.h.
    """
    for test, dtype in zip(CPU_VARIANT_TESTS, DTYPES):
        cc_test(
            name = test,
            srcs = _cases(test, "cpu", [dtype]),
            copts = ["-O0"],
            deps = deps + ["@skatter_tools//:gtest_main"],
        )
    native.test_suite(name = name, tests = CPU_VARIANT_TESTS)

def cuda_variant_cases(name, deps, **kwargs):
    """Makes a library with a case for each CUDA variant.

    Args:
      name: the library's name.
      deps: what provides tests/variants/cuda/checks.h.
      **kwargs: for the library.
    """
    cc_library(
        name = name,
        testonly = True,
        srcs = _cases(name, "cuda", DTYPES),
        copts = ["-O0"],
        deps = deps + ["@skatter_tools//:gtest_main"],
        alwayslink = True,
        **kwargs
    )

def cuda_tests(name, program):
    """Shares out a program's cases between tests, which then need no link of their own.

    Args:
      name: the test with the cases that no variant has. Those of the variants are in cuda_<dtype>.
      program: has the cases of cuda_variant_cases(), and others.
    """
    filters = {"cuda_" + dtype: "*_{}_cuda_baseline".format(dtype) for dtype in DTYPES}
    for test, cases in (filters | {name: "-*_cuda_baseline"}).items():
        # buildifier: disable=native-sh-test
        native.sh_test(
            name = test,
            timeout = "long" if test == name else "moderate",
            srcs = [program],
            tags = ["no_sanitizer"],
            args = ["--gtest_filter=" + cases],
        )
