load("@rules_cc//cc:defs.bzl", "cc_library")
load(":package.bzl", "skatter_package")

package(default_visibility = ["//:__subpackages__"])

# The extension's code. It reaches CUDA through the dispatch table, so it needs no toolkit, and the
# packages differ only in the table that they link.
cc_library(
    name = "native",
    srcs = glob(
        [
            "native/*.cc",
            "native/*.h",
        ],
        exclude = ["native/lasting_records.*"],
    ),
    copts = ["-fvisibility=hidden"],
    linkstatic = True,
    deps = [
        ":lasting_records",
        "//python/xla",
        "//runtime",
        "@skatter_tools//:nanobind",
        "@skatter_tools//:numpy",
    ],
    alwayslink = True,
)

cc_library(
    name = "lasting_records",
    srcs = ["native/lasting_records.cc"],
    hdrs = ["native/lasting_records.h"],
    copts = ["-fvisibility=hidden"],
    linkstatic = True,
    deps = ["//runtime"],
)

skatter_package(
    name = "skatter",
    library = "//:skatter",
    root = "",
)

skatter_package(
    name = "skatter_cuda",
    library = "//:skatter_cuda",
    root = "cuda/",
)

skatter_package(
    name = "skatter_emulated",
    testonly = True,
    library = "//tests/emulator:skatter_cuda",
    root = "emulated/",
    exports = "//python/tests:emulated.lds",
)
