"""Declares one layer of the runtime."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//generators:copts.bzl", "LIBRARY_COPTS")
load("//runtime/cpu/platform:architectures.bzl", "ARCHITECTURES", "by_architecture")

def runtime_library(name, srcs = None, hdrs = None, **kwargs):
    """Makes a library of a folder's files, or of those given.

    Bazel shows a file only the headers of its `deps`, and those cannot form a cycle. So a layer that
    includes one above it does not build.

    Args:
      name: the library's name.
      srcs: by default, all of the folder's.
      hdrs: likewise.
      **kwargs: for cc_library.
    """
    cc_library(
        name = name,
        srcs = native.glob(["*.cc"]) if srcs == None else srcs,
        hdrs = native.glob(["*.h"]) if hdrs == None else hdrs,
        copts = LIBRARY_COPTS + by_architecture(lambda cpu: ARCHITECTURES[cpu].copts) + select(
            {"//runtime:gcc_" + cpu: of.gcc_copts for cpu, of in ARCHITECTURES.items()} |
            {"//conditions:default": []},
        ),
        linkstatic = True,
        **kwargs
    )
