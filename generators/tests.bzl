"""Turns the matrix into tests."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load(":jinja.bzl", "jinja_file")
load(":matrix.bzl", "DEVICES", "DTYPES", "VARIANTS")

def variant_tests(name, deps):
    """Makes a test <device>_<dtype> for each device and dtype, with a case for each variant.

    Args:
      name: a suite of them all. <name>_programs is their files.
      deps: what provides tests/variants/checks.h.
    """
    tests = []
    for device in DEVICES:
        for dtype in DTYPES:
            test = "{}_{}".format(device, dtype)
            jinja_file(
                name = test + "_test.cc",
                template = "//templates:variants_test.cc.j2",
                variants = [v for v in VARIANTS if (v.device, v.dtype) == (device, dtype)],
            )
            cc_test(name = test, srcs = [test + "_test.cc"], deps = deps + ["@tools//:gtest_main"])
            tests.append(test)
    native.test_suite(name = name, tests = tests)
    native.filegroup(name = name + "_programs", testonly = True, srcs = tests)
