load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

# ./bazelw run //benchmarks:race -- [WORKLOAD...] [--graph FILE.mtx] [--rounds N] [--scale X]
#                                   [--spellings]
py_binary(
    name = "race",
    srcs = [
        "launch.py",
        "race.py",
    ],
    data = [
        "environment.yml",
        ":memcpy.so",
    ],
    main = "launch.py",
    deps = [":libraries"],
)

# ./bazelw run //benchmarks:memory
py_binary(
    name = "memory",
    srcs = ["memory.py"],
    deps = [":libraries"],
)

py_library(
    name = "libraries",
    srcs = glob(["libraries/*.py"]),
    deps = [
        ":harness",
        "//python:skatter",
    ],
)

py_library(
    name = "harness",
    srcs = [
        "__init__.py",
        "arrays.py",
        "harness.py",
        "problems.py",
        "report.py",
        "workloads.py",
    ],
)

py_test(
    name = "harness_test",
    size = "small",
    srcs = ["harness_test.py"],
    deps = [":harness"],
)

cc_library(
    name = "memcpy",
    srcs = ["memcpy.cc"],
    hdrs = ["memcpy.h"],
    linkopts = ["-pthread"],
    visibility = ["//examples:__pkg__"],
    alwayslink = True,
)

cc_binary(
    name = "memcpy.so",
    linkshared = True,
    deps = [":memcpy"],
)
