load("@skatter_toolkit//:toolkit.bzl", "NEEDS_TOOLKIT", "NVCC")
load("//python/tests:pytest.bzl", "pytest_test")

# With nvcc's own defaults, not the library's options.
genrule(
    name = "planted",
    srcs = ["planted.cu"],
    outs = ["planted.o"],
    cmd = NVCC + " --gpu-architecture=sm_90 --compile $< -o $@",
    target_compatible_with = NEEDS_TOOLKIT,
)

filegroup(
    name = "objects",
    srcs = ["//runtime:cuda"],
    output_group = "objects",
)

# It is for the default //:cuda_architectures, since registers and opcodes differ on others.
pytest_test(
    name = "machine_code_test",
    srcs = ["cuobjdump.py"],
    data = [
        ":objects",
        ":planted",
        "//runtime:cuda",
    ],
    tags = ["no_sanitizer"],
)
