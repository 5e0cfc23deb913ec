load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//generators:tests.bzl", "cuda_tests")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

cc_library(
    name = "device_header",
    hdrs = ["device.h"],
)

# A program links one of these two, which brings the library too.
cc_library(
    name = "gpu",
    srcs = ["device.cc"],
    local_defines = ["SKATTER_EMULATED=false"],
    deps = [
        ":device_header",
        "//:skatter_cuda",
        "@skatter_toolkit//:runtime",
    ],
    alwayslink = True,
)

cc_library(
    name = "emulated",
    srcs = ["device.cc"],
    local_defines = ["SKATTER_EMULATED=true"],
    deps = [
        ":device_header",
        "//tests/emulator:cuda_runtime",
        "//tests/emulator:skatter_cuda",
    ],
    alwayslink = True,
)

cc_library(
    name = "support",
    srcs = ["twins.cc"],
    hdrs = [
        "caller.h",
        "device_array.h",
        "twins.h",
    ],
    copts = ["-O1"],
    deps = [
        ":device_header",
        "//tests/support",
    ],
)

# Every function that takes a tensor, so that one which the mirror lacks fails to link.
genrule(
    name = "wrapped",
    srcs = ["//runtime:include/skatter.h"],
    outs = ["wrapped.txt"],
    cmd = r"tr '\n' ' ' <$< | grep -oP 'skatter_\w+(?=\([^)]*DLTensor)' | sed 's/^/--wrap=/' >$@",
)

cc_library(
    name = "main",
    srcs = [
        "main.cc",
        "mirror.cc",
    ],
    additional_linker_inputs = ["wrapped.txt"],
    copts = ["-O0"],
    linkopts = ["-Wl,@$(location wrapped.txt)"],
    deps = [":support"],
    alwayslink = True,
)

# What all CUDA calls promise, tested directly on device memory.
cc_library(
    name = "contract_cases",
    srcs = [
        "changing_index_test.cc",
        "devices_test.cc",
        "grid_limits_test.cc",
        "methods_test.cc",
        "mirror_test.cc",
        "no_gpu_test.cc",
        "operations.cc",
        "operations.h",
        "plan_finish_test.cc",
        "status_record_test.cc",
        "streams_test.cc",
        "xla_test.cc",
    ],
    copts = ["-O0"],
    deps = [
        ":support",
        "//python/xla",
        "//templates:cuda_interfaces",
        "//tests/support:catalogue",
    ],
    alwayslink = True,
)

CASES = [
    ":contract_cases",
    ":main",
    "//tests/operations:cases_for_cuda",
    "//tests/variants/cuda:cases",
]

cc_test(
    name = "cuda_emulated",
    timeout = "long",
    shard_count = 4,
    tags = ["emulated"],
    deps = CASES + [":emulated"],
)

cc_test(
    name = "launch_budget_test",
    srcs = ["launch_budget_test.cc"],
    copts = ["-O0"],
    tags = ["emulated"],
    deps = [
        ":emulated",
        ":support",
        "//tests/emulator:cuda_runtime",
    ],
)

# The tests below run all of it between them.
cc_test(
    name = "cuda_gpu",
    timeout = "long",
    tags = ["manual"],
    deps = CASES + [":gpu"],
)

# Makes :cuda_float32 and its like too.
cuda_tests(
    name = "cuda_operations",
    program = ":cuda_gpu",
)
