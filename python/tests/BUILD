load(":pytest.bzl", "pytest_test")

exports_files([
    "emulated.lds",
    "run_pytest.py",
])

TAGS = {
    "costs_test.py": ["no_sanitizer"],
    "container_test.py": ["no_sanitizer"],  # It sets the options of glibc's allocator.
    "huge_test.py": ["manual"],
    "limits_test.py": ["no_sanitizer"],  # A sanitizer's own memory would break its caps.
    "load_test.py": ["no_sanitizer"],
    "stack_test.py": ["no_sanitizer"],  # A sanitizer makes every frame larger.
}

CUDA_TESTS = glob(["cuda_*_test.py"])

NOT_UNDER_QEMU = [
    "container_test.py",  # The host's shell starts its interpreter.
    "limits_test.py",  # QEMU ignores a cap on the address space.
    "load_test.py",  # Its million calls would take too long.
]

[
    pytest_test(
        name = source.removesuffix(".py"),
        timeout = "long" if source == "huge_test.py" else None,
        srcs = [
            "samples.py",
            "support.py",
        ],
        tags = TAGS.get(source, []),
        target_compatible_with = ["@skatter_tools//:native"] if source in NOT_UNDER_QEMU else [],
    )
    for source in glob(
        ["*_test.py"],
        exclude = CUDA_TESTS,
    )
]

pytest_test(
    name = "no_gpu_with_cuda_test",
    file = "no_gpu_test.py",
    package = "//python:skatter_cuda",
    tags = ["no_sanitizer"],
)

# On a host with a GPU, plain pytest runs these on //python:skatter_cuda.
filegroup(
    name = "for_gpu_bundle",
    srcs = glob(
        ["*.py"],
        exclude = ["run_pytest.py"],
    ),
    visibility = ["//tests:__subpackages__"],
)

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [
            "cuda_cases.py",
            "cuda_fixtures.py",
            "cuda_libraries.py",
            "cuda_stand_ins.py",
            "cuda_support.py",
            "support.py",
        ],
        package = "//python:skatter_emulated",
        tags = ["emulated"],
    )
    for source in CUDA_TESTS
]

test_suite(
    name = "cuda_test",
    tests = [source.removesuffix(".py") for source in CUDA_TESTS],
)

[
    config_setting(
        name = sanitizer + "_sanitizer",
        define_values = {"sanitizer": sanitizer},
        visibility = ["//:__subpackages__"],
    )
    for sanitizer in [
        "address",
        "thread",
    ]
]
