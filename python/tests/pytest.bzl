"""Runs one pytest file as a Bazel test."""

load("@rules_python//python:defs.bzl", "py_test")

# Python is not built with the sanitizer, whose library must be loaded first. It frees little at exit.
_ENVIRONMENT = select({
    "//python/tests:address_sanitizer": {
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "PYTHONMALLOC": "malloc",
        "TEST_PRELOAD": "libasan.so libstdc++.so.6",
    },
    "//python/tests:thread_sanitizer": {
        "TEST_PRELOAD": "libtsan.so",
        "TSAN_OPTIONS": "die_after_fork=0:allocator_may_return_null=1",
    },
    "//conditions:default": {},
})

def pytest_test(name, srcs = [], file = None, package = "//python:skatter", env = {}, toolchains = [], **kwargs):
    """Tests `file`, by default <name>.py, which may import the skatter that `package` provides."""
    file = file or name + ".py"
    py_test(
        name = name,
        srcs = srcs + [file, "//python/tests:run_pytest.py"],
        args = ["$(location {})".format(file)],
        env = env | {"CC": "$(CC)", "NM": "$(NM)"} | _ENVIRONMENT,
        main = "//python/tests:run_pytest.py",
        toolchains = toolchains + ["@bazel_tools//tools/cpp:current_cc_toolchain"],
        deps = [package],
        **kwargs
    )
