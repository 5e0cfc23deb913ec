load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

package(default_testonly = True)

cc_library(
    name = "operations",
    srcs = [
        "dense.cc",
        "draw.cc",
        "draw.h",
        "gather_dot.cc",
        "indexing.cc",
        "judge.cc",
        "judge.h",
        "operations.cc",
        "segments.cc",
    ],
    hdrs = ["operations.h"],
    copts = ["-O0"],
    deps = ["//tests/support"],
)

cc_test(
    name = "seeded_test",
    srcs = ["seeded_test.cc"],
    copts = ["-O0"],
    deps = [":operations"],
)

cc_library(
    name = "engine",
    srcs = ["feedback.cc"],
    linkopts = ["-Wl,--wrap=__sanitizer_cov_trace_pc"],
    deps = [
        "//tests/support:checkpoint",
        "@skatter_tools//:libfuzzer",
    ],
    alwayslink = True,
)

# ./bazelw run --config=fuzz //tests/fuzz:abi -- CORPUS_FOLDER -max_total_time=1800
[
    cc_binary(
        name = name,
        srcs = ["abi_fuzzer.cc"],
        args = [
            "-max_len=400",
            "-len_control=0",
            "-entropic_scale_per_exec_time=1",
            "-timeout=60",
        ],
        copts = ["-O0"],
        local_defines = ["SKATTER_FUZZ_MODE=" + mode],
        deps = [
            ":engine",
            ":operations",
        ],
    )
    for name, mode in {
        "abi": "kSpoilArguments",
        "changing_index": "kChangeIndex",
    }.items()
]

cc_binary(
    name = "matrix_market",
    srcs = ["matrix_market_fuzzer.cc"],
    args = ["-dict=$(location matrix_market.dict)"],
    data = ["matrix_market.dict"],
    deps = [
        ":engine",
        "//examples:matrix_market",
    ],
)
