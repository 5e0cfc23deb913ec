"""Compiles Halide pipelines ahead of time."""

load(":matrix.bzl", "DEVICES", "ISAS")

# With these an object has no undefined symbol, so Halide's runtime, with its global hooks and its
# aborting error handler, is never linked. strict_float keeps the order of a fold.
_FEATURES = "no_runtime-no_asserts-no_bounds_query-strict_float-large_buffers"

HALIDE_ATTRS = {
    "_generators": attr.label(default = "//halide_pipelines:generators", executable = True, cfg = "exec"),
}

def halide_object(ctx, body):
    """Compiles one pipeline, in a rule that has HALIDE_ATTRS.

    Args:
      ctx: the rule's context.
      body: a variant, whose family names the generator.

    Returns:
      The object, with the function skatter_halide_<name>.
    """
    out = ctx.actions.declare_file("_{}/{}.o".format(ctx.label.name, body.name))
    arguments = ctx.actions.args()
    arguments.add("-g", body.family)
    arguments.add("-f", "skatter_halide_" + body.name)
    arguments.add("-n", body.name)
    arguments.add("-o", out.dirname)
    arguments.add("-e", "object")
    arguments.add("target={}-{}".format(ISAS[body.isa].halide, _FEATURES))
    input, output = DEVICES["cpu"][body.family].halide(body.dtype)
    arguments.add_all(["input.type=" + input, "op=" + body.op, "output.type=" + output])
    ctx.actions.run(
        executable = ctx.executable._generators,
        arguments = [arguments],
        outputs = [out],
        mnemonic = "Halide",
        progress_message = "Compiling the Halide pipeline " + body.name,
    )
    return out
