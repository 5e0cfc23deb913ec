"""Turns the matrix into documentation."""

load(":jinja.bzl", "jinja_file")
load(":matrix.bzl", "DTYPES", "ISAS", "OPERATIONS")

def support_table(name):
    """Makes the Markdown page `name`, which says what each operation takes."""
    jinja_file(
        name = name,
        template = "//templates:support.md.j2",
        dtypes = DTYPES.items(),
        isas = ISAS.keys(),
        operations = OPERATIONS,
    )
