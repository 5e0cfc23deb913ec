"""Compiles CUDA with nvcc."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load("@skatter_toolkit//:toolkit.bzl", "NVCC", "VERSION")
load(":binutils.bzl", "binutils")

_ArchitecturesInfo = provider("The value of //:cuda_architectures.", fields = ["names"])

def _number(architecture):
    return architecture.partition("_")[2]

def _architectures_impl(ctx):
    names = ctx.build_setting_value
    for name in names or [""]:
        number = _number(name)
        if not name.startswith(("sm_", "compute_")) or not number.isdigit() or int(number) < 75:
            fail("--//:cuda_architectures has \"%s\", but takes sm_75, compute_75 and later." % name)
    return [
        _ArchitecturesInfo(names = names),
        platform_common.TemplateVariableInfo({"CUDA_ARCHITECTURES": ",".join(names)}),
    ]

architectures_flag = rule(
    implementation = _architectures_impl,
    build_setting = config.string_list(flag = True),
)

_OPTIONS = [
    "--std=c++20",
    "-O2",
    # A fused multiply-add would give other bits than the CPU's.
    "--fmad=false",
    # The headers that kernels share with the runtime mark their functions with constexpr alone.
    "--expt-relaxed-constexpr",
    "--compiler-options=-fPIC,-fvisibility=hidden",
    "--x=cu",
    "--compile",
]

NVCC_ATTRS = {
    "_architectures": attr.label(default = "//:cuda_architectures"),
    "_script": attr.label(default = "//generators:constructors.lds", allow_single_file = True),
}

def _targets(ctx, ptx_per_architecture):
    names = ctx.attr._architectures[_ArchitecturesInfo].names

    # Machine codes share one PTX, which spares running the slow half of nvcc for each. Turing's will
    # not do for the others, since it converts to bfloat16 in software.
    shared = max(min([int(_number(name)) for name in names]), 80)
    return [
        "--generate-code=arch=compute_{},code={}".format(
            _number(name) if ptx_per_architecture or name.startswith("compute") else min(int(_number(name)), shared),
            name,
        )
        for name in names
    ]

def nvcc_object(ctx, source, context, ptx_per_architecture):
    """Compiles one file, in a rule that has NVCC_ATTRS.

    Args:
      ctx: the rule's context.
      source: a generated file.
      context: the compilation context with its headers.
      ptx_per_architecture: whether each machine code comes from a PTX of its own.

    Returns:
      The object.
    """
    out = ctx.actions.declare_file(source.basename.removesuffix(".cc") + ".pic.o", sibling = source)
    arguments = ctx.actions.args()
    arguments.add_all(_OPTIONS + _targets(ctx, ptx_per_architecture))
    arguments.add("--compiler-bindir", find_cpp_toolchain(ctx).compiler_executable)
    arguments.add_all(context.quote_includes, before_each = "-I")
    arguments.add_all(context.system_includes, before_each = "-isystem")
    arguments.add("-o", out)
    arguments.add(source)
    ctx.actions.run(
        executable = NVCC,
        arguments = [arguments],
        inputs = depset([source], transitive = [context.headers]),
        outputs = [out],
        # The version is here only so that another toolkit's objects do not come from the cache.
        env = {"NVCC_VERSION": VERSION},
        use_default_shell_env = True,
        mnemonic = "Nvcc",
        progress_message = "Compiling %s with nvcc" % source.basename,
    )
    return out

# Inline variables are "unique" symbols, which can become local only by way of weak. No
# undefined symbol may be weakened, or it would not draw its definition out of a static libstdc++.
_JOIN = """
set -e
"$LD" --relocatable --force-group-allocation -o "$1" -T "${@:2}"
"$OBJCOPY" $("$NM" "$1" | sed -n 's/.* u /--weaken-symbol=/p') "$1"
"$OBJCOPY" --wildcard --keep-global-symbol='_ZN7skatter*' --keep-global-symbol='skatter_*' "$1"
"""

def defer_constructors(ctx, objects):
    """Returns one object with all that nvcc's have, no static constructor, and only skatter's names.

    CUB's inline functions are weak symbols, so a host that uses CUB too could be linked to these.
    Its first call would then ask after a kernel that is not registered yet, and CUB would cache the
    error for good.

    Args:
      ctx: the rule's context.
      objects: from nvcc_object().

    Returns:
      The object.
    """
    out = ctx.actions.declare_file("_{}/kernels.pic.o".format(ctx.label.name))
    ctx.actions.run_shell(
        command = _JOIN,
        arguments = [ctx.actions.args().add_all([out, ctx.file._script] + objects)],
        inputs = objects + [ctx.file._script],
        outputs = [out],
        env = binutils(ctx),
        use_default_shell_env = True,
        mnemonic = "DeferConstructors",
    )
    return out
