"""Compiles Halide pipelines ahead of time."""

# With these an object has no undefined symbol, so Halide's runtime, with its global hooks and its
# aborting error handler, is never linked. strict_float keeps the order of a fold.
_FEATURES = "no_runtime-no_asserts-no_bounds_query-strict_float-large_buffers"

def _halide_object_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".o")
    arguments = ctx.actions.args()
    arguments.add("-g", ctx.attr.generator)
    arguments.add("-f", ctx.attr.function)
    arguments.add("-n", ctx.label.name)
    arguments.add("-o", out.dirname)
    arguments.add("-e", "object")
    arguments.add("target={}-{}".format(ctx.attr.target, _FEATURES))
    arguments.add_all(["{}={}".format(*item) for item in ctx.attr.params.items()])
    ctx.actions.run(
        executable = ctx.executable._generators,
        arguments = [arguments],
        outputs = [out],
        mnemonic = "Halide",
        progress_message = "Compiling the Halide pipeline %{label}",
    )
    return [DefaultInfo(files = depset([out]))]

halide_object = rule(
    implementation = _halide_object_impl,
    attrs = {
        "function": attr.string(mandatory = True, doc = "The C name of the pipeline."),
        "generator": attr.string(mandatory = True),
        "params": attr.string_dict(),
        "target": attr.string(mandatory = True),
        "_generators": attr.label(
            default = "//halide_pipelines:generators",
            executable = True,
            cfg = "exec",
        ),
    },
)
