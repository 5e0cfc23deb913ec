load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:matrix.bzl", "FAMILIES")

package(default_visibility = ["//:__subpackages__"])

exports_files(glob(["**/*.j2"]))

# What the runtime sees of the CPU kernels. A kernel computes whatever slice of the work it is
# given, on the calling thread. It checks nothing and allocates nothing.
cc_library(
    name = "cpu_interfaces",
    hdrs = glob(["cpu/*/interface.h"]),
)

# The length of a block defines results, so other families and the pipelines need it too.
cc_library(
    name = "cpu_fold_interface",
    hdrs = ["cpu/fold/interface.h"],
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
        ]),
        deps = [
            ":cpu_fold_interface",
            "@tools//:halide_runtime_header",
            "@tools//:highway",
        ] + ([":cpu_halide"] if FAMILIES[family].halide else []),
    )
    for family in FAMILIES
]
