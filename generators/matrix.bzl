"""The matrix: the only list of what skatter compiles, dispatches and tests.

docs/adding-a-variant.md says how to extend it. Jinja templates see these same structs.
"""

def _dtype(kind, bits, ctype):
    """`kind` is DLPack's name for it, and `ctype` the type that kernels are instantiated with."""
    return struct(kind = kind, bits = bits, ctype = ctype)

DTYPES = {
    "bool": _dtype("Bool", 8, "bool"),
    "int8": _dtype("Int", 8, "int8_t"),
    "int16": _dtype("Int", 16, "int16_t"),
    "int32": _dtype("Int", 32, "int32_t"),
    "int64": _dtype("Int", 64, "int64_t"),
    "uint8": _dtype("UInt", 8, "uint8_t"),
    "uint16": _dtype("UInt", 16, "uint16_t"),
    "uint32": _dtype("UInt", 32, "uint32_t"),
    "uint64": _dtype("UInt", 64, "uint64_t"),
    "float16": _dtype("Float", 16, "Float16"),
    "bfloat16": _dtype("Bfloat", 16, "BFloat16"),
    "float32": _dtype("Float", 32, "float"),
    "float64": _dtype("Float", 64, "double"),
    "complex64": _dtype("Complex", 64, "Complex<float>"),
    "complex128": _dtype("Complex", 128, "Complex<double>"),
}

def _isa(device, copts, highway, halide):
    """`highway` and `halide` are each library's name for the target that `copts` select."""
    return struct(device = device, copts = copts, highway = highway, halide = halide)

# From least to most capable. A look-up takes the last one that the machine has.
ISAS = {
    "baseline": _isa("cpu", [], None, "x86-64-linux"),
    "avx2": _isa("cpu", ["-march=x86-64-v3"], "HWY_AVX2", "x86-64-linux-avx2"),
    "avx512": _isa("cpu", ["-march=x86-64-v4"], "HWY_AVX3", "x86-64-linux-avx512_skylake"),
}

DEVICES = {isa.device: None for isa in ISAS.values()}.keys()

def _of_kind(*kinds):
    return [name for name, dtype in DTYPES.items() if dtype.kind in kinds]

_BOOL = _of_kind("Bool")
_INTEGERS = _of_kind("Int", "UInt")
_FLOATS = _of_kind("Float", "Bfloat")
_WIDE_FLOATS = ["float32", "float64"]
_COMPLEX = _of_kind("Complex")
_ORDERED = _BOOL + _INTEGERS + _FLOATS

# Moves only copy bits, so one dtype of each width stands for the rest.
WIDTHS = ["uint8", "uint16", "uint32", "uint64", "complex128"]

# The values of segment_reduce's `reduce`, each with the dtypes that it takes. Each is
# SKATTER_REDUCE_<NAME> in skatter.h, and a class <Name> in templates/cpu/reductions.h.
REDUCTIONS = {
    "sum": _ORDERED + _COMPLEX,
    "prod": _ORDERED + _COMPLEX,
    "min": _ORDERED,
    "max": _ORDERED,
    "mean": _INTEGERS + _FLOATS + _COMPLEX,
    "logsumexp": _FLOATS,
}

_SCATTER_REDUCTIONS = {
    "assign": DTYPES.keys(),
    "sub": _INTEGERS + _FLOATS + _COMPLEX,
    "div": _INTEGERS + _FLOATS,
} | {op: dtypes for op, dtypes in REDUCTIONS.items() if op != "logsumexp"}

def _own_body(op, dtype):
    return op, dtype

def _fold_body(op, dtype):
    if dtype == "bool":
        return {"sum": "max", "prod": "min"}.get(op, op), "uint8"
    if DTYPES[dtype].kind == "Int" and op in ["sum", "sub", "prod"]:
        return op, "u" + dtype  # Two's complement wraps to the same bits.
    return op, dtype

def _fold_blocks_body(op, dtype):
    return "sum" if op == "mean" else op, dtype  # A partial is not yet divided.

def _family(ops, isas = ISAS.keys(), body = _own_body, halide = False):
    """Kernels that share one argument struct, and one folder: templates/<device>/<family>.

    Args:
      ops: maps each op to its dtypes.
      isas: the instruction sets that are worth a compilation.
      body: maps (op, dtype) to the (op, dtype) whose compiled code serves it.
      halide: whether each body calls a pipeline from halide_pipelines/<family>.cc.
    """
    return struct(ops = ops, isas = isas, body = body, halide = halide)

_INDICES = ["int32", "int64"]
_ARGS = ["argmin", "argmax"]

FAMILIES = {
    # Indices
    "scan": _family({"scan": _INDICES}),
    "linearize": _family({"linearize": _INDICES}),
    "sieve": _family({"sieve": _INDICES}),
    "sort_key": _family({"sort_key": _ORDERED}),

    # Moves
    "copy": _family({"copy": ["uint8"], "fill": WIDTHS, "conjugate": _COMPLEX}),
    "gather": _family({"gather": WIDTHS, "gather_rows": ["uint8"]}),
    "pack": _family({"pack": WIDTHS, "unpack": WIDTHS}, isas = ["baseline"]),
    "transpose": _family({"transpose": WIDTHS}),
    "transpose_tiles": _family({"transpose": ["uint16", "uint32", "uint64"]}, halide = True),

    # Arithmetic
    "fold": _family(
        REDUCTIONS | {op: _ORDERED for op in _ARGS} | {"sub": _SCATTER_REDUCTIONS["sub"]},
        body = _fold_body,
    ),
    "fold_blocks": _family(
        {op: _WIDE_FLOATS for op in ["sum", "prod", "min", "max", "mean"]},
        body = _fold_blocks_body,
        halide = True,
    ),
    # Only where the table can hold an unfinished result, and a product can restart from 1. The
    # rest go through fold, but for div, which has no partials.
    "scatter_fold": _family(
        {
            "assign": WIDTHS,
            "sum": _BOOL + _INTEGERS + _WIDE_FLOATS + _COMPLEX,
            "sub": _INTEGERS + _WIDE_FLOATS + _COMPLEX,
            "prod": _BOOL + _INTEGERS + _WIDE_FLOATS,
            "div": _SCATTER_REDUCTIONS["div"],
            "min": _ORDERED,
            "max": _ORDERED,
        },
        body = _fold_body,
    ),
    "softmax": _family(
        {op: _FLOATS for op in ["softmax", "log_softmax", "softmax_grad", "log_softmax_grad"]},
    ),
    "fold_grad": _family({op: _FLOATS for op in REDUCTIONS.keys() + _ARGS + ["sub", "div"]}),
}

def _operation(names, dtypes, reduce = ""):
    return struct(names = names, dtypes = dtypes, reduce = reduce)

# What users can call.
OPERATIONS = [
    _operation(["scatter", "scatter_elements", "scatter_nd"], dtypes, op)
    for op, dtypes in _SCATTER_REDUCTIONS.items()
] + [
    _operation(["segment_reduce"], dtypes, op)
    for op, dtypes in REDUCTIONS.items()
] + [
    _operation(["gather", "gather_elements", "gather_nd", "transpose"], DTYPES.keys()),
    _operation(["segment_softmax", "sparse_softmax"], _FLOATS),
    _operation(["unique"], _ORDERED),
    _operation(["gradients by the rules exact and first"], _FLOATS),
    _operation(["gradients by the rule passthrough"], DTYPES.keys()),
]

OPS = {op: None for family in FAMILIES.values() for op in family.ops}.keys()

def _name(family, op, dtype, isa):
    return "_".join([family, op, dtype, ISAS[isa].device, isa])

def _variant(family, op, dtype, isa):
    body_op, body_dtype = FAMILIES[family].body(op, dtype)
    return struct(
        name = _name(family, op, dtype, isa),
        body = _name(family, body_op, body_dtype, isa),
        family = family,
        op = op,
        dtype = dtype,
        ctype = DTYPES[dtype].ctype,
        device = ISAS[isa].device,
        isa = isa,
    )

# The rows of the dispatch table, in the order that its binary search needs.
VARIANTS = [
    _variant(name, op, dtype, isa)
    for name, family in FAMILIES.items()
    for op in OPS
    for dtype in DTYPES
    for isa in ISAS
    if dtype in family.ops.get(op, []) and isa in family.isas
]
