load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__subpackages__"])

exports_files(glob(["**/*.j2"]))

# What the runtime sees of the CPU kernels.
cc_library(
    name = "cpu_families",
    hdrs = ["cpu/families.h"],
)

# Their algorithms, which only the generated files include.
cc_library(
    name = "cpu",
    textual_hdrs = glob(
        ["cpu/*.h"],
        exclude = ["cpu/families.h"],
    ),
    deps = [
        ":cpu_families",
        "@tools//:halide_runtime_header",
        "@tools//:highway",
    ],
)
