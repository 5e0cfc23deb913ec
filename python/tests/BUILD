load(":pytest.bzl", "pytest_test")

exports_files(["run_pytest.py"])

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = ["support.py"],
    )
    for source in glob(["*_test.py"])
]
