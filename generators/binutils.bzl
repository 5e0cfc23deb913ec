"""Gives a shell script the tools that understand the target's objects."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

def binutils(ctx):
    """Returns the variables AR, LD, NM and OBJCOPY, in a rule that uses the C++ toolchain."""
    toolchain = find_cpp_toolchain(ctx)
    return {
        "AR": toolchain.ar_executable,
        "LD": toolchain.ld_executable,
        "NM": toolchain.nm_executable,
        "OBJCOPY": toolchain.objcopy_executable,
    }
