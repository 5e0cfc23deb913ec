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

# //:cuda_architectures must have sm_90, since registers and opcodes differ on others.
pytest_test(
    name = "machine_code_test",
    srcs = ["cuobjdump.py"],
    data = [
        ":objects",
        ":planted",
        "//runtime:cuda",
    ],
    env = {"CUDA_ARCHITECTURES": "$(CUDA_ARCHITECTURES)"},
    tags = ["no_sanitizer"],
    toolchains = ["//:cuda_architectures"],
)
