"""Renders Jinja templates at build time."""

def _render_impl(ctx):
    variables = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(variables, ctx.attr.variables)
    ctx.actions.run(
        executable = ctx.executable._renderer,
        arguments = [ctx.file.template.path, variables.path, ctx.outputs.out.path],
        inputs = [ctx.file.template, variables],
        outputs = [ctx.outputs.out],
        mnemonic = "Jinja",
        progress_message = "Rendering %{output}",
    )

_render = rule(
    implementation = _render_impl,
    attrs = {
        "out": attr.output(mandatory = True),
        "template": attr.label(allow_single_file = [".j2"], mandatory = True),
        "variables": attr.string(doc = "A JSON object."),
        "_renderer": attr.label(default = "//generators:render", executable = True, cfg = "exec"),
    },
)

def jinja_file(name, template, **variables):
    """Makes the file `name` from `template`, which sees each further keyword as a variable."""
    _render(
        name = name + ".render",
        out = name,
        template = template,
        variables = json.encode(variables),
    )
