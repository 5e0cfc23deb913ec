# Runs the CUDA kernels, and the code that launches them, on the host. It needs no toolkit.

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//generators:copts.bzl", "LIBRARY_COPTS", "WARNINGS")
load("//generators:jinja.bzl", "jinja_file")
load("//generators:matrix.bzl", "DEVICES")
load("//generators:slice.bzl", "make_slice", "sources_of")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

# The compiler inserts the checks, and the emulator answers them. No sanitizer's library is linked.
EMULATED_COPTS = LIBRARY_COPTS + [
    "-O1",
    "-fsanitize=thread,alignment,bounds-strict",
    "-fno-sanitize-recover=all",
    "--param=tsan-instrument-func-entry-exit=0",
    # The emulator has its own inline memcpy.
    "-U_FORTIFY_SOURCE",
    "-Wno-unknown-pragmas",
]

# Takes the place of @skatter_toolkit//:runtime.
cc_library(
    name = "cuda_runtime",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*test*"],
    ),
    hdrs = glob(["include/**"]),
    copts = WARNINGS + [
        "-O3",
        "-fno-semantic-interposition",
        "-fno-stack-protector",
    ],
    includes = ["include"],
    linkopts = ["-pthread"],
    linkstatic = True,
    deps = ["@skatter_tools//:boost_context"],
    alwayslink = True,
)

CUDA = make_slice("cuda")

[
    (
        jinja_file(
            name = name + ".cc",
            bodies = source.bodies,
            family = source.family,
            template = "//templates:cuda/kernels.cc.j2",
        ),
        cc_library(
            name = source.family + "_emulated",
            srcs = [name + ".cc"],
            copts = EMULATED_COPTS,
            linkstatic = True,
            deps = [
                ":cuda_runtime",
                "//templates:cuda_" + source.family,
            ],
            alwayslink = True,
        ),
    )
    for name, source in sources_of(CUDA).items()
]

jinja_file(
    name = "table.cc",
    bodies = CUDA.bodies,
    calls = CUDA.calls,
    device = CUDA.device,
    isas = CUDA.isas,
    rows = CUDA.rows,
    template = "//templates:table.cc.j2",
)

# Takes the place of //:skatter_cuda.
cc_library(
    name = "skatter_cuda",
    srcs = ["table.cc"],
    copts = LIBRARY_COPTS,
    linkstatic = True,
    deps = [
        "//:skatter",
        "//runtime/core",
    ] + [family + "_emulated" for family in DEVICES["cuda"]],
    alwayslink = True,
)

cc_library(
    name = "test_kernels",
    srcs = ["test_kernels.cc"],
    hdrs = ["test_kernels.h"],
    copts = EMULATED_COPTS,
    linkstatic = True,
    visibility = ["//visibility:private"],
    deps = [
        ":cuda_runtime",
        "//templates:cuda_device",
    ],
)

[
    cc_test(
        name = name,
        size = "small",
        srcs = [
            name + ".cc",
            "test_arrays.h",
        ],
        # The time of these files goes into compiling GoogleTest's macros.
        copts = ["-O0"],
        tags = ["no_sanitizer"],
        deps = [
            ":cuda_runtime",
            ":test_kernels",
            "@skatter_tools//:gtest_main",
        ],
    )
    for name in [
        "emulator_test",
        "streams_test",
    ]
]
