"""Turns the matrix into tests."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load(":jinja.bzl", "jinja_file")
load(":matrix.bzl", "DEVICES", "DTYPES", "VARIANTS")

_TESTS = {"{}_{}".format(device, dtype): (device, dtype) for device in DEVICES for dtype in DTYPES}

VARIANT_TESTS = _TESTS.keys()

def variant_tests(name, deps):
    """Makes a test <device>_<dtype> for each device and dtype, with a case for each variant.

    Args:
      name: a suite of them all.
      deps: what provides tests/variants/checks.h.
    """
    for test, key in _TESTS.items():
        jinja_file(
            name = test + "_test.cc",
            template = "//templates:variants_test.cc.j2",
            variants = [v for v in VARIANTS if (v.device, v.dtype) == key],
        )
        cc_test(
            name = test,
            srcs = [test + "_test.cc"],
            copts = ["-O0"],
            deps = deps + ["@tools//:gtest_main"],
        )
    native.test_suite(name = name, tests = VARIANT_TESTS)
