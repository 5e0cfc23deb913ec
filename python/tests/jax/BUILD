load("//python/tests:pytest.bzl", "pytest_test")

[
    pytest_test(
        name = source.removesuffix(".py"),
        timeout = "long",
        srcs = ["jax_calls.py"],
        tags = ["no_sanitizer"],
        target_compatible_with = ["@skatter_tools//:native"],
    )
    for source in glob(["*_test.py"])
]

# On a host with a GPU, plain pytest runs these on JAX's default device.
filegroup(
    name = "for_gpu_bundle",
    srcs = glob(["*.py"]),
    visibility = ["//tests:__subpackages__"],
)
