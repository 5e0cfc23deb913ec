load("@rules_cc//cc:defs.bzl", "cc_test")
load("@rules_python//python:defs.bzl", "py_binary")
load("//generators:docs.bzl", "support_table")
load("//python/tests:pytest.bzl", "pytest_test")

support_table(name = "support.generated.md")

py_binary(
    name = "update_support",
    srcs = ["update_support.py"],
    args = ["$(location :support.generated.md)"],
    data = [":support.generated.md"],
)

# Their examples need PyTorch, and are run by its tests.
filegroup(
    name = "pytorch_pages",
    srcs = glob(
        ["*torch*.md"],
    ) + ["pyg.md"],
    visibility = ["//python/tests/pytorch:__pkg__"],
)

pytest_test(
    name = "examples_test",
    data = glob(["**/*.md"]) + [
        ":support.generated.md",
        "//:CHANGELOG.md",
        "//:CONTRIBUTING.md",
        "//:README.md",
    ],
)

pytest_test(
    name = "definitions_test",
    data = ["determinism.md"],
)

pytest_test(
    name = "operator_names_test",
    data = ["operator_names_test.txt"],
)

# The programs in the manual, cut out of their fences.
[
    (
        genrule(
            name = name + "_sample",
            srcs = [page],
            outs = ["{}_sample.{}".format(
                name,
                "c" if language == "c" else "cc",
            )],
            cmd = "sed -n '/^```%s$$/,/^```$$/{/^```/!p}' $< > $@" % language,
        ),
        cc_test(
            name = name + "_sample_test",
            size = "small",
            srcs = [name + "_sample"],
            tags = ["emulated"] if name == "cuda" else [],
            deps = [library],
        ),
    )
    for name, page, language, library in [
        ("c", "c-and-cpp.md", "c", "//:skatter"),
        ("cpp", "c-and-cpp.md", "cpp", "//:skatter_cpp"),
        ("cuda", "cuda.md", "cpp", "//tests/emulator:skatter_cuda"),
    ]
]
