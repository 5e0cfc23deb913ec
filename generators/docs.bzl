"""Turns the matrix into documentation."""

load(":jinja.bzl", "jinja_file")
load(":matrix.bzl", "DTYPES", "FLOATS", "ISAS")
load(":operations.bzl", "OPERATIONS")

def _row(names, dtypes, reduce = None):
    reduce = reduce or ""
    if reduce.startswith("wide_"):
        reduce = reduce.removeprefix("wide_") + ", to float32"
    return struct(names = names, dtypes = dtypes, reduce = reduce)

def support_table(name):
    """Makes the Markdown page `name`, which says what each operation takes."""
    jinja_file(
        name = name,
        template = "//templates:support.md.j2",
        dtypes = DTYPES.items(),
        isas = ISAS.keys(),
        operations = [
            _row(entry.names, entry.dtypes, entry.reduce)
            for operation, entry in OPERATIONS.items()
            if operation != "plan" and not operation.endswith("_backward")
        ] + [
            _row(["gradients by the rules exact and first"], FLOATS),
            _row(["gradients by the rule passthrough"], DTYPES.keys()),
        ],
    )
