"""Turns the matrix's axes into C++."""

load("//runtime/cpu/platform:architectures.bzl", "ARCHITECTURES")
load(":jinja.bzl", "jinja_file")
load(":matrix.bzl", "DEVICES", "DTYPES", "FAMILIES", "OPS", "REDUCTIONS", "SCATTER_REDUCTIONS", "WIDTHS")
load(":operations.bzl", "OPERATIONS")

def matrix_header(name):
    """Makes the header `name`."""
    jinja_file(
        name = name,
        template = "//templates:matrix.h.j2",
        devices = DEVICES.keys(),
        dtypes = DTYPES.items(),
        families = FAMILIES,
        families_by_device = {device: families.keys() for device, families in DEVICES.items()},
        of_architecture = lambda cpu: {"isas": ARCHITECTURES[cpu].isas.keys()},
        operations = [(operation, entry.dtypes) for operation, entry in OPERATIONS.items()],
        ops = OPS,
        reductions = REDUCTIONS.keys(),
        scatter_reductions = SCATTER_REDUCTIONS.keys(),
        widths = WIDTHS,
    )
