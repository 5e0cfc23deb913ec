load("@rules_python//python:defs.bzl", "py_binary")
load("//python/tests:pytest.bzl", "pytest_test")
load(":bundle.bzl", "bundle")

SCRIPT = [
    "machine.py",
    "programs.py",
    "pytest_progress.py",
    "report.py",
    "run.py",
    "steps.py",
]

# tar xf gpu_bundle.tar.gz && gpu_bundle/run.py
bundle(
    name = "gpu_bundle",
    testonly = True,
    srcs = SCRIPT + [
        "//benchmarks:cuda_race_files",
        "//python/tests:for_gpu_bundle",
        "//python/tests/jax:for_gpu_bundle",
        "//python/tests/pytorch:for_gpu_bundle",
        "//tests/cuda:cuda_gpu",
    ],
    libraries = ["//python:skatter_cuda"],
    moves = {
        "python/cuda/": "python/",
        "tests/bundle/": "",
        "tests/cuda/cuda_gpu": "bin/cuda_gpu",
    },
)

py_binary(
    name = "pack",
    srcs = ["pack.py"],
)

pytest_test(
    name = "archive_test",
    data = [":gpu_bundle"],
    tags = ["no_sanitizer"],
)

pytest_test(
    name = "steps_test",
    srcs = SCRIPT,
    tags = ["no_sanitizer"],
    target_compatible_with = ["@skatter_tools//:native"],
)
