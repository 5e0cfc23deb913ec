load("@rules_python//python:defs.bzl", "py_test")

[
    py_test(
        name = source.removesuffix(".py"),
        size = "small",
        srcs = [
            "run_pytest.py",
            "support.py",
            source,
        ],
        args = ["$(location %s)" % source],
        main = "run_pytest.py",
        deps = ["//python:skatter"],
    )
    for source in glob(["*_test.py"])
]
