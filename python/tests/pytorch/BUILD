load("//third_party:launch.bzl", "pytest_in_environment")

exports_files(
    ["environment.yml"],
    visibility = ["//:__subpackages__"],
)

SIDE_BY_SIDE = ["side_by_side_test.py"]

# ./bazelw run //python/tests/pytorch
pytest_in_environment(
    name = "pytorch",
    data = [
        "calls.py",
        "compat_calls.py",
        "overrides_calls.py",
        "pyg_compare.py",
        "//docs:pytorch_pages",
        "//examples:graph_attention.py",
    ] + glob(["saved/*"]),
    environment = "environment.yml",
    tests = glob(
        ["*_test.py"],
        exclude = SIDE_BY_SIDE,
    ),
    deps = ["//python:skatter"],
)

# ./bazelw run //python/tests/pytorch:side_by_side
pytest_in_environment(
    name = "side_by_side",
    data = [
        "compat_calls.py",
        "//docs:pytorch_pages",
    ],
    environment = "torch_scatter.yml",
    tests = SIDE_BY_SIDE,
    deps = ["//python:skatter"],
)

filegroup(
    name = "for_gpu_bundle",
    srcs = [
        "calls.py",
        "device_test.py",
        "overrides_calls.py",
    ],
    visibility = ["//tests:__subpackages__"],
)
