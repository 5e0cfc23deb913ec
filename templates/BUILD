load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:jinja.bzl", "jinja_file")
load("//generators:matrix.bzl", "DEVICES", "DTYPES", "FLOATS")

package(default_visibility = ["//:__subpackages__"])

exports_files(glob(["**/*.j2"]))

jinja_file(
    name = "floats.inc",
    dtypes = DTYPES,
    floats = [DTYPES[name] for name in FLOATS],
    template = "floats.inc.j2",
)

cc_library(
    name = "floats",
    textual_hdrs = ["floats.inc"],
)

# The arithmetic that every device compiles from one source.
cc_library(
    name = "common",
    textual_hdrs = glob(["common/*.h"]),
)

# What the runtime sees of the CPU kernels. A kernel computes whatever slice of the work it is
# given, on the calling thread. It checks nothing and allocates nothing.
cc_library(
    name = "cpu_interfaces",
    hdrs = glob(["cpu/*/interface.h"]) + ["cpu/read_once.h"],
)

# The orders of a fold and of a dot product define results, so other families need them too.
cc_library(
    name = "cpu_fold_interface",
    hdrs = [
        "cpu/dot/interface.h",
        "cpu/fold/interface.h",
    ],
)

cc_library(
    name = "cpu_transpose_interface",
    hdrs = ["cpu/transpose/interface.h"],
)

cc_library(
    name = "cpu_halide",
    textual_hdrs = ["cpu/halide/matrix.h"],
    deps = [":cpu_transpose_interface"],
)

# The algorithms, which only generated files include. A change to one family recompiles no other.
[
    cc_library(
        name = "cpu_" + family,
        textual_hdrs = glob([
            "cpu/*.h",
            "cpu/{}/*.h".format(family),
        ]) + (glob(["cpu/accumulate/*.h"]) if family == "accumulate_columns" else []),
        deps = [
            ":common",
            ":cpu_fold_interface",
            ":floats",
            "//runtime/cpu/platform:vectors",
            "@skatter_tools//:halide_runtime_header",
            "@skatter_tools//:highway",
        ] + ([":cpu_halide"] if DEVICES["cpu"][family].halide else []),
    )
    for family in DEVICES["cpu"]
]

# What the runtime sees of the CUDA kernels, which needs no toolkit. An entry point enqueues all of
# its work. It allocates nothing and never waits.
cc_library(
    name = "cuda_interfaces",
    hdrs = glob(["cuda/*/interface.h"]) + [
        "cuda/fault.h",
        "cuda/layout.h",
        "cuda/queue.h",
        "cuda/tuning.h",
    ],
)

[
    cc_library(
        name = "cuda_" + family,
        textual_hdrs = glob([
            "cuda/*.h",
            "cuda/{}/*.h".format(family),
        ]) + (["cuda/sort/interface.h"] if family != "sort" else []) + (
            [
                "cuda/group/interface.h",
                "cuda/group/offsets.h",
            ] if family == "resolve" else []
        ),
        deps = [
            ":common",
            ":floats",
            "//runtime/core:matrix",
        ],
    )
    for family in DEVICES["cuda"]
]
