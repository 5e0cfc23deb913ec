"""Packs a library for builds that have none of skatter's tools."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "use_cpp_toolchain")
load("@skatter_tools//:tools.bzl", "PYTHON")
load("//generators:binutils.bzl", "binutils")
load("//generators:kernels.bzl", "KernelsInfo")

def _seal(ctx, name, members):
    """Returns lib<name>.a, which has a member for each list of objects."""
    out = ctx.actions.declare_file("_{}/lib{}.a".format(ctx.label.name, name))
    ctx.actions.run(
        executable = ctx.file._seal,
        arguments = [out.path] + [" ".join([file.path for file in objects]) for objects in members],
        inputs = [file for objects in members for file in objects],
        outputs = [out],
        env = binutils(ctx),
        use_default_shell_env = True,
        mnemonic = "Seal",
        progress_message = "Sealing %{output}",
    )
    return out

def _release_impl(ctx):
    kernels = {part[KernelsInfo].device: part[KernelsInfo] for part in ctx.attr.parts}
    cpu = kernels["cpu"].objects + [
        file
        for input in kernels["cpu"].runtime.linker_inputs.to_list()
        for library in input.libraries
        for file in library.pic_objects
    ]
    libraries = [_seal(ctx, "skatter", [cpu])]
    if "cuda" in kernels:
        libraries.append(_seal(ctx, "skatter_cuda", [cpu, kernels["cuda"].objects]))

    groups = {
        "headers": ctx.files._headers,
        "libraries": libraries,
        "notices": ctx.files._notices,
        "templates": ctx.files._templates,
    }
    out = ctx.actions.declare_file(ctx.label.name + ".tar.gz")
    arguments = ctx.actions.args().add(ctx.file._pack).add(out)
    for name, files in groups.items():
        arguments.add_all("--" + name, files)
    ctx.actions.run(
        executable = PYTHON,
        arguments = [arguments],
        inputs = [ctx.file._pack] + [file for files in groups.values() for file in files],
        outputs = [out],
        mnemonic = "Pack",
        progress_message = "Packing %{output}",
    )
    return [
        DefaultInfo(files = depset([out]), runfiles = ctx.runfiles([out])),
        OutputGroupInfo(libraries = libraries),
    ]

release = rule(
    implementation = _release_impl,
    doc = "Makes <name>.tar.gz, with the one folder skatter-<version>.",
    attrs = {
        "parts": attr.label_list(providers = [KernelsInfo], doc = "The CPU's, and perhaps CUDA's."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_headers": attr.label(default = "//runtime:public_headers"),
        "_notices": attr.label(default = "//release:licenses"),
        "_pack": attr.label(default = "//release:tarball.py", allow_single_file = True),
        "_seal": attr.label(default = "//release:seal.sh", allow_single_file = True),
        "_templates": attr.label(default = "//release:templates"),
    },
    toolchains = use_cpp_toolchain(),
)
