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

pytest_test(
    name = "examples_test",
    data = glob(["**/*.md"]) + [
        ":support.generated.md",
        "//:README.md",
    ],
)

# The programs in the manual, cut out of their fences.
[
    (
        genrule(
            name = language + "_sample",
            srcs = ["c-and-cpp.md"],
            outs = ["sample." + extension],
            cmd = "sed -n '/^```%s$$/,/^```$$/{/^```/!p}' $< > $@" % language,
        ),
        cc_test(
            name = language + "_sample_test",
            size = "small",
            srcs = ["sample." + extension],
            deps = [library],
        ),
    )
    for language, extension, library in [
        ("c", "c", "//:skatter"),
        ("cpp", "cc", "//:skatter_cpp"),
    ]
]
