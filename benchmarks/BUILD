load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

HARNESS = [
    "__init__.py",
    "arrays.py",
    "chart.py",
    "harness.py",
    "problems.py",
    "report.py",
    "workloads.py",
]

LIBRARIES = glob(["libraries/*.py"])

CUDA_RACE = glob(
    ["cuda/*.py"],
    exclude = ["cuda/*_test.py"],
)

# ./bazelw run //benchmarks:race -- [WORKLOAD...] [--graph FILE.mtx] [--rounds N] [--scale X]
#                                   [--spellings] [--isa NAME] [--against FOLDER] [--chart FILE.svg]
py_binary(
    name = "race",
    srcs = [
        "launch.py",
        "race.py",
    ],
    args = ["benchmarks.race"],
    data = [
        "environment.yml",
        "guests.yml",
        ":memcpy.so",
    ],
    main = "launch.py",
    deps = [
        ":libraries",
        "//third_party:launch",
    ],
)

# ./bazelw run //benchmarks:sweep -- [CASE...] [--seed N] [--count N] [--edges] [--only PATTERN]
#                                    [--rounds N] [--methods] [--jumps]
py_binary(
    name = "sweep",
    srcs = ["launch.py"] + glob(["random_calls/*.py"]),
    args = ["benchmarks.random_calls.run"],
    data = ["environment.yml"],
    main = "launch.py",
    deps = [
        ":libraries",
        "//third_party:launch",
    ],
)

# ./bazelw run //benchmarks:methods -- [PATTERN] [--rounds N]
py_binary(
    name = "methods",
    srcs = HARNESS + glob(["forced/*.py"]),
    main = "forced/run.py",
    deps = ["//python:skatter"],
)

# ./bazelw run //benchmarks:jax -- [--rounds N]
py_binary(
    name = "jax",
    srcs = HARNESS + ["jax_steps.py"],
    main = "jax_steps.py",
    deps = ["//python:skatter"],
)

# ./bazelw run //benchmarks:models -- [PATTERN] [--rounds N]
py_binary(
    name = "models",
    srcs = [
        "launch.py",
        "memory.py",
    ] + glob(["training/*.py"]),
    args = ["benchmarks.training.run"],
    data = ["environment.yml"],
    main = "launch.py",
    deps = [
        ":libraries",
        "//third_party:launch",
    ],
)

# ./bazelw run //benchmarks:reductions -- [--rounds N]
py_binary(
    name = "reductions",
    srcs = [
        "launch.py",
        "reductions.py",
    ],
    args = ["benchmarks.reductions"],
    data = ["environment.yml"],
    main = "launch.py",
    deps = [
        ":libraries",
        "//third_party:launch",
    ],
)

# ./bazelw run //benchmarks:threads -- [WORKLOAD...] [--rounds N] [--scale X]
py_binary(
    name = "threads",
    srcs = [
        "launch.py",
        "threads.py",
    ] + CUDA_RACE,
    args = ["benchmarks.threads"],
    data = ["environment.yml"],
    main = "launch.py",
    deps = [
        ":libraries",
        "//third_party:launch",
    ],
)

# ./bazelw run //benchmarks:work
py_binary(
    name = "work",
    srcs = ["work.py"],
    data = [":one_call"],
    deps = [":harness"],
)

cc_binary(
    name = "one_call",
    srcs = ["work.cc"],
    copts = ["-std=c++20"],
    deps = ["//:skatter"],
)

# The CUDA race runs on a GPU from //tests/bundle:gpu_bundle. This rehearses it, small and on CPU tensors.
py_binary(
    name = "cuda_rehearsal",
    srcs = ["launch.py"] + CUDA_RACE,
    args = [
        "benchmarks.cuda.race",
        "--rehearse",
    ],
    data = ["environment.yml"],
    main = "launch.py",
    deps = [
        ":libraries",
        "//third_party:launch",
    ],
)

filegroup(
    name = "cuda_race_files",
    srcs = CUDA_RACE + HARNESS + LIBRARIES + glob(["training/*.py"]) + [
        "memory.py",
        "threads.py",
    ],
    visibility = ["//tests/bundle:__pkg__"],
)

# ./bazelw run //benchmarks:memory
py_binary(
    name = "memory",
    srcs = ["memory.py"],
    deps = [":libraries"],
)

py_library(
    name = "libraries",
    srcs = LIBRARIES + ["guest.py"],
    deps = [
        ":harness",
        "//python:skatter",
    ],
)

py_library(
    name = "harness",
    srcs = HARNESS,
)

py_test(
    name = "harness_test",
    size = "small",
    srcs = ["harness_test.py"] + glob(["random_calls/*.py"]),
    tags = ["no_sanitizer"],  # Its interpreter does not load a sanitizer's library.
    deps = [":libraries"],
)

py_test(
    name = "cuda_rules_test",
    size = "small",
    srcs = CUDA_RACE + ["cuda/rules_test.py"],
    main = "cuda/rules_test.py",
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
