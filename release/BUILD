load("//third_party:launch.bzl", "py_in_environment")

package(default_visibility = ["//:__subpackages__"])

# ./bazelw run //release -- [FOLDER] [--architecture NAME...] [--python VERSION...]
py_in_environment(
    name = "release",
    args = ["$(location build_all.py)"],
    data = ["build_all.py"],
    environment = "environment.yml",
)

exports_files([
    "tarball.py",
    "seal.sh",
])

config_setting(
    name = "with_cuda",
    flag_values = {"//:devices": "cuda"},
)

# Each becomes the file of its own path in the archive.
filegroup(
    name = "templates",
    srcs = glob(["templates/**"]),
)

filegroup(
    name = "licenses",
    srcs = [
        "//:LICENSE",
        "//:NOTICE",
        "//third_party:licenses/cub.txt",
    ],
)
