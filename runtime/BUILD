load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "runtime",
    hdrs = ["include/skatter.h"],
    includes = ["include"],
    deps = ["@tools//:dlpack"],
)

cc_library(
    name = "cpp_header",
    hdrs = ["include/skatter.hpp"],
    includes = ["include"],
    deps = [":runtime", "@tools//:abseil"],
)
