# The public targets. Those of other packages are private.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("@skatter_toolkit//:toolkit.bzl", "NVCC")
load("//generators:flags.bzl", "choice_flag")
load("//generators:nvcc.bzl", "architectures_flag")
load("//release:release.bzl", "release")

package(default_visibility = ["//visibility:public"])

exports_files(
    [
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "LICENSE",
        "NOTICE",
        "README.md",
    ],
    visibility = ["//:__subpackages__"],
)

# The library, behind its C ABI: #include "skatter.h".
cc_library(
    name = "skatter",
    deps = ["//runtime:cpu"],
)

# The same with the CUDA kernels. It needs nvcc, and may be linked beside either of the others.
cc_library(
    name = "skatter_cuda",
    deps = [
        ":skatter",
        "//runtime:cuda",
    ],
)

# The header-only C++ API: #include "skatter.hpp".
cc_library(
    name = "skatter_cpp",
    deps = [
        ":skatter",
        "//runtime:cpp_header",
    ],
)

# dist.tar.gz: the headers, the static libraries, and packages for pkg-config, CMake and Bazel.
release(
    name = "dist",
    parts = ["//runtime:cpu"] + select({
        "//release:with_cuda": ["//runtime:cuda"],
        "//conditions:default": [],
    }),
)

# The static libraries alone.
filegroup(
    name = "matrix",
    srcs = [":dist"],
    output_group = "libraries",
)

# These slice all of the above, as the arguments of skatter_library() do: --//:dtypes=float32,int32.
[
    choice_flag(
        name = axis,
        build_setting_default = [],
    )
    for axis in [
        "ops",
        "dtypes",
        "isas",
    ]
]

choice_flag(
    name = "devices",
    build_setting_default = ["cpu"] + (["cuda"] if NVCC else []),
)

# --//:cuda_architectures=sm_80,sm_90 gives machine code for each sm_, and PTX for each compute_.
# A driver compiles the newest PTX that its GPU can run, if there is no machine code for that GPU.
architectures_flag(
    name = "cuda_architectures",
    build_setting_default = [
        "sm_80",
        "sm_90",
        "compute_75",
        "compute_80",
    ],
)
