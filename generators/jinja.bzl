"""Renders Jinja templates at build time."""

load("@skatter_tools//:tools.bzl", "PYTHON")
load("//runtime/cpu/platform:architectures.bzl", "by_architecture")

RENDER_ATTRS = {"_renderer": attr.label(default = "//generators:render.py", allow_single_file = True)}

def render(ctx, template, out, variables):
    """Writes `out`, in a rule that has RENDER_ATTRS. `variables` is the text of a JSON object."""
    file = ctx.actions.declare_file(out.basename + ".json", sibling = out)
    ctx.actions.write(file, variables)
    ctx.actions.run(
        executable = PYTHON,
        arguments = [ctx.file._renderer.path, template.path, file.path, out.path],
        inputs = [ctx.file._renderer, template, file],
        outputs = [out],
        mnemonic = "Jinja",
        progress_message = "Rendering %{output}",
    )

def _jinja_file_impl(ctx):
    render(ctx, ctx.file.template, ctx.outputs.out, ctx.attr.variables)

_jinja_file = rule(
    implementation = _jinja_file_impl,
    attrs = RENDER_ATTRS | {
        "out": attr.output(mandatory = True),
        "template": attr.label(allow_single_file = [".j2"], mandatory = True),
        "variables": attr.string(),
    },
)

def jinja_file(name, template, of_architecture = None, **variables):
    """Makes the file `name` from `template`, which sees each further keyword as a variable.

    Args:
      name: the file's name.
      template: a .j2 file.
      of_architecture: maps the name of the target's architecture to more variables.
      **variables: for the template.
    """
    if of_architecture:
        text = by_architecture(lambda cpu: json.encode(variables | of_architecture(cpu)))
    else:
        text = json.encode(variables)
    _jinja_file(name = name + ".render", out = name, template = template, variables = text)
