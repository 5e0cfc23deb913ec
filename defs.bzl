"""skatter's public macro. docs/embedding.md lists the names that it takes."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:kernels.bzl", "cpu_kernels", "cuda_kernels")
load("//release:release.bzl", "release")

def skatter_library(name, ops = [], dtypes = [], devices = ["cpu"], isas = [], **kwargs):
    """Makes a library with a slice of the matrix. An empty list stands for all of its axis.

    A program links only one skatter library.

    Args:
      name: the cc_library's name. <name>_dist is its release archive.
      ops: the operations, such as "segment_sum", "gather" or "scatter_max_backward".
      dtypes: those of the values, such as "float32". Both index types are always there.
      devices: "cpu", "cuda" or both.
      isas: the CPU's instruction sets: "baseline", "avx2" and "avx512" on x86-64, and "neon" on
        AArch64. An architecture with none in the list gets all of its own.
      **kwargs: for the library and the archive, such as `visibility`.
    """
    choice = dict(ops = ops, dtypes = dtypes, devices = devices, isas = isas)
    private = dict(tags = ["manual"], visibility = ["//visibility:private"])
    parts = [name + "_cpu_kernels"]
    cpu_kernels(name = parts[-1], **(choice | private))
    if "cuda" in devices or not devices:
        parts.append(name + "_cuda_kernels")
        cuda_kernels(name = parts[-1], **(choice | private))
    cc_library(name = name, deps = parts, **kwargs)
    release(name = name + "_dist", parts = parts, **(kwargs | {"tags": kwargs.get("tags", []) + ["manual"]}))
