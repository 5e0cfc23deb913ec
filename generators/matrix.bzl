"""The matrix: the only list of what skatter compiles, dispatches and tests.

docs/adding-a-variant.md says how to extend it. Jinja templates see these same structs.
"""

load("//runtime/cpu/platform:architectures.bzl", "ARCHITECTURES")

def _dtype(kind, bits, ctype, exponent_bits = 0, accumulator = None):
    """An element type.

    Args:
      kind: DLPack's name for it.
      bits: its size.
      ctype: the type that kernels are instantiated with.
      exponent_bits: of an IEEE-style float, or of each part of a complex number.
      accumulator: for a narrow float, the wider dtype that its arithmetic is done in.
    """
    return struct(kind = kind, bits = bits, ctype = ctype, exponent_bits = exponent_bits, accumulator = accumulator)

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
    "float16": _dtype("Float", 16, "Float16", 5, accumulator = "float32"),
    "bfloat16": _dtype("Bfloat", 16, "BFloat16", 8, accumulator = "float32"),
    "float32": _dtype("Float", 32, "float", 8),
    "float64": _dtype("Float", 64, "double", 11),
    "complex64": _dtype("Complex", 64, "Complex<float>", 8),
    "complex128": _dtype("Complex", 128, "Complex<double>", 11),
}

ISAS = {name: isa for architecture in ARCHITECTURES.values() for name, isa in architecture.isas.items()}

def _of_kind(*kinds):
    return [name for name, dtype in DTYPES.items() if dtype.kind in kinds]

_BOOL = _of_kind("Bool")
_INTEGERS = _of_kind("Int", "UInt")
_COMPLEX = _of_kind("Complex")
FLOATS = [name for name, dtype in DTYPES.items() if dtype.exponent_bits > 0 and name not in _COMPLEX]
_NARROW_FLOATS = [name for name in FLOATS if DTYPES[name].accumulator]
_WIDE_FLOATS = [name for name in FLOATS if name not in _NARROW_FLOATS]
ORDERED = _BOOL + _INTEGERS + FLOATS

# Moves only copy bits, so one dtype of each width stands for the rest.
WIDTHS = ["uint8", "uint16", "uint32", "uint64", "complex128"]

# The values of segment_reduce's `reduce`, each with the dtypes that it takes. Each is
# SKATTER_REDUCE_<NAME> in skatter.h, and a class <Name> in templates/cpu/reductions.h.
REDUCTIONS = {
    "sum": ORDERED + _COMPLEX,
    "prod": ORDERED + _COMPLEX,
    "min": ORDERED,
    "max": ORDERED,
    "mean": _INTEGERS + FLOATS + _COMPLEX,
    "logsumexp": FLOATS,
    "var": FLOATS,
    "std": FLOATS,
}

# The reductions that can give float32 from narrower data. Each is the op wide_<name>.
WIDE_REDUCTIONS = {op: ["int8", "uint8"] + _NARROW_FLOATS for op in ["sum", "mean"]}

SCATTER_REDUCTIONS = {
    "assign": DTYPES.keys(),
    "sub": _INTEGERS + FLOATS + _COMPLEX,
    "div": _INTEGERS + FLOATS,
} | {op: REDUCTIONS[op] for op in ["sum", "prod", "min", "max", "mean"]}

def _own_body(op, dtype):
    return op, dtype

def _dispersion_body(op, dtype):
    return "var" if op == "std" else op, dtype  # An argument says whether to take the root.

def _fold_body(op, dtype):
    if dtype == "bool":
        return {"sum": "max", "prod": "min"}.get(op, op), "uint8"
    if DTYPES[dtype].kind == "Int" and op in ["sum", "sub", "prod"]:
        return op, "u" + dtype  # Two's complement wraps to the same bits.
    return _dispersion_body(op, dtype)

def _fold_blocks_body(op, dtype):
    return "sum" if op == "mean" else op, dtype  # A partial is not yet divided.

def _accumulate_body(op, dtype):
    return _fold_body(*_fold_blocks_body(op, dtype))

def _own_types(dtype):
    return dtype, dtype

def _pointwise_types(dtype):
    if dtype in _COMPLEX:
        return _own_types("uint%d" % (DTYPES[dtype].bits // 2))  # The bits of each part.
    return DTYPES[dtype].accumulator, dtype

def _family(ops, isas = ISAS.keys(), body = _own_body, halide = None):
    """Kernels that share one argument struct, and one folder: templates/<device>/<family>.

    Args:
      ops: maps each op to its dtypes.
      isas: the instruction sets that are worth a compilation.
      body: maps (op, dtype) to the (op, dtype) whose compiled code serves it.
      halide: if each body calls a pipeline from halide_pipelines/<family>.cc, maps its dtype to the
        pipeline's input and output types.
    """
    return struct(ops = ops, isas = isas, body = body, halide = halide)

_ACCUMULATE = _family(
    {
        "assign": WIDTHS[:-1],
        "sum": ORDERED,
        "sub": _INTEGERS + FLOATS,
        "prod": ORDERED,
        "min": ORDERED,
        "max": ORDERED,
        "mean": FLOATS,
    },
    # These loops take one update at a time, so wider vectors gain nothing.
    isas = ["baseline", "avx2", "neon"],
    body = _accumulate_body,
)

def _cuda_family(ops):
    """One source serves every GPU, and rows that need the same kernels share them as templates."""
    return _family(ops, isas = ["baseline"])

INDICES = ["int32", "int64"]
_ARGS = ["argmin", "argmax"]
_FOLDS = (
    REDUCTIONS |
    {op: ORDERED for op in _ARGS} |
    {"wide_" + op: dtypes for op, dtypes in WIDE_REDUCTIONS.items()} |
    {"sub": SCATTER_REDUCTIONS["sub"]}
)
_SOFTMAXES = {op: FLOATS for op in ["softmax", "log_softmax", "softmax_grad", "log_softmax_grad"]}
_FOLD_GRADS = {op: FLOATS for op in REDUCTIONS.keys() + _ARGS + ["sub", "div"]}

_CPU_FAMILIES = {
    # Indices
    "index_range": _family({"min_max": INDICES}),
    "linearize": _family({"linearize": INDICES}),
    "filter": _family({"filter": INDICES}),
    "sort_key": _family({"sort_key": ORDERED}),
    "coordinates": _family({"sort_key": INDICES}),

    # Moves
    "copy": _family({"copy": ["uint8"], "fill": WIDTHS, "conjugate": _COMPLEX}),
    "gather": _family({"gather": WIDTHS, "gather_rows": ["uint8"]}),
    "pack": _family({"pack": WIDTHS, "unpack": WIDTHS}, isas = ["baseline", "neon"]),
    "transpose": _family({"transpose": WIDTHS}),
    # Halide zips 16 bytes at a time, which for single bytes is slower than C++'s whole vectors.
    "transpose_tiles": _family({"transpose": WIDTHS[1:-1]}, halide = _own_types),
    "pointwise": _family({"conjugate": _COMPLEX, "narrow": _NARROW_FLOATS}, halide = _pointwise_types),

    # Arithmetic
    "fold": _family(_FOLDS, body = _fold_body),
    "fold_blocks": _family(
        {op: _WIDE_FLOATS for op in ["sum", "prod", "mean"]},
        body = _fold_blocks_body,
        halide = _own_types,
    ),
    # Only where the table can hold an unfinished result, and a product can restart from 1. The
    # rest go through fold, but for div, which has no partials.
    "scatter_fold": _family(
        {
            "assign": WIDTHS,
            "sum": _BOOL + _INTEGERS + _WIDE_FLOATS + _COMPLEX,
            "sub": _INTEGERS + _WIDE_FLOATS + _COMPLEX,
            "prod": _BOOL + _INTEGERS + _WIDE_FLOATS,
            "div": SCATTER_REDUCTIONS["div"],
            "min": ORDERED,
            "max": ORDERED,
        },
        body = _fold_body,
    ),
    "accumulate": _ACCUMULATE,
    "accumulate_columns": _ACCUMULATE,
    "heads": _family({"sum": FLOATS}),
    "dot": _family({"sum": FLOATS}),
    "softmax": _family(_SOFTMAXES),
    "fold_grad": _family(_FOLD_GRADS, body = _dispersion_body),
}

_CUDA_FAMILIES = {
    "device": _cuda_family({"device": ["uint8"]}),

    # Indices
    "resolve": _cuda_family({"resolve": INDICES}),
    "sort": _cuda_family({"sort": ["uint32", "uint64"], "scan": ["int32"]}),
    "group": _cuda_family({"group": ["int32"]}),
    "coordinates": _cuda_family({"sort_key": INDICES}),
    "unique": _cuda_family({"sort_key": ORDERED}),

    # Moves
    "copy": _cuda_family({"copy": WIDTHS, "fill": WIDTHS, "transpose": WIDTHS}),
    "gather": _cuda_family({"gather": WIDTHS, "assign": WIDTHS}),

    # Arithmetic
    "fold": _cuda_family(_FOLDS | {"div": SCATTER_REDUCTIONS["div"]}),
    "dot": _cuda_family({"sum": FLOATS}),
    "softmax": _cuda_family(_SOFTMAXES),
    "fold_grad": _cuda_family(_FOLD_GRADS),
}

# Each device's families.
DEVICES = {"cpu": _CPU_FAMILIES, "cuda": _CUDA_FAMILIES}

FAMILIES = {name: None for families in DEVICES.values() for name in families}.keys()

OPS = {
    op: None
    for families in DEVICES.values()
    for family in families.values()
    for op in family.ops
}.keys()

def _variant(family, op, dtype, device, isa):
    body_op, body_dtype = DEVICES[device][family].body(op, dtype)
    return struct(
        name = "_".join([family, op, dtype, device, isa]),
        body = "_".join([family, body_op, body_dtype, device, isa]),
        family = family,
        op = op,
        dtype = dtype,
        ctype = DTYPES[dtype].ctype,
        device = device,
        isa = isa,
    )

# The rows of the dispatch tables.
VARIANTS = [
    _variant(name, op, dtype, device, isa)
    for name in FAMILIES
    for op in OPS
    for dtype in DTYPES
    for device, families in DEVICES.items()
    if name in families and dtype in families[name].ops.get(op, [])
    for isa in families[name].isas
]
