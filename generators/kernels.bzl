"""Turns the matrix into kernel libraries and the dispatch table."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":copts.bzl", "KERNEL_COPTS", "LIBRARY_COPTS")
load(":halide.bzl", "halide_object")
load(":jinja.bzl", "jinja_file")
load(":matrix.bzl", "DEVICES", "DTYPES", "FAMILIES", "ISAS", "OPS", "REDUCTIONS", "VARIANTS", "WIDTHS")

def matrix_header(name):
    """Makes the header `name`, which has the matrix's axes as C++ enums."""
    jinja_file(
        name = name,
        template = "//templates:matrix.h.j2",
        devices = DEVICES,
        dtypes = DTYPES.items(),
        families = FAMILIES.keys(),
        isas = ISAS.keys(),
        ops = OPS,
        reductions = REDUCTIONS.keys(),
        widths = WIDTHS,
    )

def _pipeline(body):
    halide_object(
        name = body.name,
        function = "skatter_halide_" + body.name,
        generator = body.family,
        params = {"input.type": body.dtype, "op": body.op, "output.type": body.dtype},
        target = ISAS[body.isa].halide,
    )
    return body.name

def _kernel_library(family, isa):
    """Compiles one family for one instruction set, in one file, so that its bodies share code."""
    target = ISAS[isa]
    name = "_".join([family, target.device, isa])
    bodies = [v for v in VARIANTS if (v.family, v.isa) == (family, isa) and v.body == v.name]
    halide = FAMILIES[family].halide
    jinja_file(
        name = name + ".cc",
        template = "//templates:{}/kernels.cc.j2".format(target.device),
        bodies = bodies,
        family = family,
        halide = halide,
    )
    cc_library(
        name = name,
        srcs = [name + ".cc"] + [_pipeline(body) for body in bodies if halide],
        copts = KERNEL_COPTS + target.copts,
        linkstatic = True,
        local_defines = ["SKATTER_HIGHWAY_TARGET=" + target.highway] if target.highway else [],
        deps = ["//templates:{}_{}".format(target.device, family)],
    )
    return name

def dispatch_table(name, deps):
    """Makes the library `name`: every kernel of the matrix, and the one table that names them.

    Args:
      name: the library's name. <name>_archives is its files.
      deps: what provides runtime/table.h.
    """
    kernels = [_kernel_library(family, isa) for family in FAMILIES for isa in FAMILIES[family].isas]
    jinja_file(name = name + ".cc", template = "//templates:table.cc.j2", variants = VARIANTS)
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        copts = LIBRARY_COPTS,
        linkstatic = True,
        deps = deps + kernels,
    )
    native.filegroup(name = name + "_archives", srcs = [name] + kernels)
