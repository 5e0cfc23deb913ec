# The handler that XLA calls for skatter.jax. It needs neither Python nor anything of JAX's but one C
# header, and does nothing until skatter.jax registers it.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:copts.bzl", "WARNINGS")

cc_library(
    name = "xla",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = WARNINGS + ["-fvisibility=hidden"],
    linkstatic = True,
    visibility = [
        "//python:__pkg__",
        "//tests/cuda:__pkg__",
    ],
    deps = [
        "//python:lasting_records",
        "//runtime",
        "@skatter_tools//:xla_ffi",
    ],
)
