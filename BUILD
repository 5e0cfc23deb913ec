# The public targets. Every other target is private to this workspace.

load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files(
    ["README.md"],
    visibility = ["//docs:__pkg__"],
)

# The library, behind its C ABI: #include "skatter.h".
cc_library(
    name = "skatter",
    visibility = ["//visibility:public"],
    deps = ["//runtime"],
)

# The header-only C++ API: #include "skatter.hpp".
cc_library(
    name = "skatter_cpp",
    visibility = ["//visibility:public"],
    deps = [
        ":skatter",
        "//runtime:cpp_header",
    ],
)
