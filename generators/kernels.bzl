"""Turns one device's part of a slice into kernels, and the table that names them."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//runtime/cpu/platform:architectures.bzl", "ARCHITECTURES", "ARCHITECTURE_ATTRS", "architecture_of")
load(":copts.bzl", "KERNEL_COPTS", "LIBRARY_COPTS")
load(":flags.bzl", "ChoiceInfo")
load(":halide.bzl", "HALIDE_ATTRS", "halide_object")
load(":jinja.bzl", "RENDER_ATTRS", "render")
load(":matrix.bzl", "DEVICES", "ISAS")
load(":nvcc.bzl", "NVCC_ATTRS", "defer_constructors", "nvcc_object")
load(":slice.bzl", "make_slice", "sources_of")

# Bazel 7 has these built in, and its rules_cc lacks them.
_CcInfo = CcInfo  # buildifier: disable=native-cc-info
_cc = cc_common  # buildifier: disable=native-cc-common

KernelsInfo = provider("What a release archive takes.", fields = ["device", "objects", "runtime"])

_AXES = ["ops", "dtypes", "devices", "isas"]

def _part(ctx, device):
    return make_slice(device, architecture_of(ctx), **{
        axis: getattr(ctx.attr, "_" + axis)[ChoiceInfo].names if ctx.attr.from_flags else getattr(ctx.attr, axis)
        for axis in _AXES
    })

def _render(ctx, template, name, variables):
    out = ctx.actions.declare_file("_{}/{}.cc".format(ctx.label.name, name))
    render(ctx, template, out, json.encode(variables))
    return out

def _headers(ctx, device, family):
    return ctx.attr._families[DEVICES[device].keys().index(family)][_CcInfo].compilation_context

def _toolchain(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = _cc.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    return dict(actions = ctx.actions, cc_toolchain = toolchain, feature_configuration = features)

def _compile(ctx, source, headers, copts):
    architecture = ARCHITECTURES[architecture_of(ctx)]
    is_gcc = find_cpp_toolchain(ctx).compiler == "gcc"
    _, outputs = _cc.compile(
        name = ctx.label.name,
        srcs = [source],
        compilation_contexts = [headers],
        user_compile_flags = copts + architecture.copts + (architecture.gcc_copts if is_gcc else []),
        disallow_nopic_outputs = True,
        **_toolchain(ctx)
    )
    return outputs.pic_objects

def _library(ctx, part, sources, objects, linked):
    """Adds the table. `objects` are the kernels as they were compiled, and `linked` as they link."""
    table = _render(ctx, ctx.file._table, "table", part)
    linked = linked + _compile(ctx, table, ctx.attr._core[_CcInfo].compilation_context, LIBRARY_COPTS)
    linking, _ = _cc.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        # Without --force_pic, a program takes `objects`, even if there are none.
        compilation_outputs = _cc.create_compilation_outputs(objects = depset(linked), pic_objects = depset(linked)),
        linking_contexts = [ctx.attr._runtime[_CcInfo].linking_context],
        # The runtime refers to the table, and comes after it in a link.
        alwayslink = True,
        disallow_dynamic_library = True,
        **_toolchain(ctx)
    )
    return [
        DefaultInfo(files = depset(linked)),
        _CcInfo(compilation_context = ctx.attr._api[_CcInfo].compilation_context, linking_context = linking),
        KernelsInfo(device = part.device, objects = linked, runtime = ctx.attr._runtime[_CcInfo].linking_context),
        OutputGroupInfo(objects = objects, sources = sources, compilation_prerequisites_INTERNAL_ = sources),
    ]

def _cpu_kernels_impl(ctx):
    part = _part(ctx, "cpu")
    sources = []
    objects = []
    for name, source in sources_of(part).items():
        isa = ISAS[source.isa]
        copts = KERNEL_COPTS + isa.copts + (["-DSKATTER_HIGHWAY_TARGET=" + isa.highway] if isa.highway else [])
        sources.append(_render(ctx, ctx.file._kernels, name, source))
        objects += _compile(ctx, sources[-1], _headers(ctx, "cpu", source.family), copts)
        objects += [halide_object(ctx, body) for body in source.bodies if source.halide]
    return _library(ctx, part, sources, objects, objects)

def _cuda_kernels_impl(ctx):
    part = _part(ctx, "cuda")
    sources = []
    objects = []
    for name, source in sources_of(part).items():
        sources.append(_render(ctx, ctx.file._kernels, name, source))

        # CUB picks its tuning by the architecture of the PTX.
        ptx_per_architecture = source.family == "sort"
        objects.append(nvcc_object(ctx, sources[-1], _headers(ctx, "cuda", source.family), ptx_per_architecture))
    return _library(ctx, part, sources, objects, [defer_constructors(ctx, objects)] if objects else [])

def _kernels_rule(implementation, device, runtime, attrs):
    choices = {axis: attr.string_list() for axis in _AXES}
    flags = {"_" + axis: attr.label(default = "//:" + axis) for axis in _AXES}
    return rule(
        implementation = implementation,
        attrs = attrs | choices | flags | ARCHITECTURE_ATTRS | RENDER_ATTRS | {
            "from_flags": attr.bool(doc = "Whether the command line chooses the slice."),
            "_api": attr.label(default = "//runtime:c_header"),
            "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
            "_core": attr.label(default = "//runtime/core"),
            "_families": attr.label_list(
                default = ["//templates:{}_{}".format(device, family) for family in DEVICES[device]],
            ),
            "_kernels": attr.label(default = "//templates:%s/kernels.cc.j2" % device, allow_single_file = True),
            "_runtime": attr.label(default = runtime),
            "_table": attr.label(default = "//templates:table.cc.j2", allow_single_file = True),
        },
        fragments = ["cpp"],
        toolchains = use_cpp_toolchain(),
    )

# A whole library, with skatter's runtime.
cpu_kernels = _kernels_rule(_cpu_kernels_impl, "cpu", "//runtime", HALIDE_ATTRS)

# What to link beside it, with CUDA's runtime.
cuda_kernels = _kernels_rule(_cuda_kernels_impl, "cuda", "@skatter_toolkit//:runtime", NVCC_ATTRS)
