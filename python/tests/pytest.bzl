"""Runs one pytest file as a Bazel test."""

load("@rules_python//python:defs.bzl", "py_test")

def pytest_test(name, srcs = [], **kwargs):
    """Tests <name>.py, which may import skatter."""
    py_test(
        name = name,
        srcs = srcs + [name + ".py", "//python/tests:run_pytest.py"],
        args = ["$(location {}.py)".format(name)],
        main = "//python/tests:run_pytest.py",
        deps = ["//python:skatter"],
        **kwargs
    )
