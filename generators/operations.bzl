"""What users can call, and the kernels that each call may run.

The needs follow the steps in runtime/. Every test fails if a call runs a kernel that is not listed.
"""

load(":matrix.bzl", "DEVICES", "DTYPES", "FLOATS", "INDICES", "ORDERED", "REDUCTIONS", "SCATTER_REDUCTIONS", "WIDE_REDUCTIONS", "WIDTHS")

def _kernels(device, family, ops = None, dtypes = None):
    """Those of the family's kernels that exist with these ops and dtypes. None stands for all."""
    return [
        (device, family, op, dtype)
        for op, offered in DEVICES[device][family].ops.items()
        if ops == None or op in ops
        for dtype in offered
        if dtypes == None or dtype in dtypes
    ]

def _widths(dtype):
    """The dtype's own move type, and then the wider ones that a run of its elements may move as."""
    return [width for width in WIDTHS if DTYPES[width].bits >= DTYPES[dtype].bits]

def _on_cpu(needs):
    return [need for need in needs if need[0] == "cpu"]

def _with_arg(op):
    return [op, "arg" + op]

def _with_weights(dtype):
    return [dtype, DTYPES[dtype].accumulator or dtype]

# ---- Steps. CUDA moves words of any width, as the addresses allow. -------------------------------

_RESOLVE = _kernels("cpu", "index_range") + _kernels("cuda", "resolve")
_LINEARIZE = _RESOLVE + _kernels("cpu", "linearize")
_GROUP = _kernels("cuda", "group") + _kernels("cuda", "sort")
_PACK = _kernels("cpu", "pack")
_PARTS = {"complex128": "float64", "complex64": "float32"}

def _copy(dtype):
    widths = _widths(dtype)
    return (
        _kernels("cpu", "copy", ["copy"]) +
        _kernels("cpu", "copy", ["fill"], widths[:1]) +
        _kernels("cpu", "transpose", dtypes = widths) +
        _kernels("cpu", "transpose_tiles", dtypes = widths) +
        _kernels("cuda", "copy")
    )

def _gather(dtype):
    return (
        _LINEARIZE +
        _on_cpu(_copy(dtype)) +
        _kernels("cpu", "gather", ["gather"], _widths(dtype)) +
        _kernels("cpu", "gather", ["gather_rows"]) +
        _kernels("cpu", "filter") +
        _kernels("cpu", "scatter_fold", ["assign"], ["uint8"]) +
        _kernels("cuda", "gather", ["gather"])
    )

def _fold(ops, dtype):
    return (
        _GROUP + _PACK + _on_cpu(_copy(dtype) + _copy("float32")) +
        _kernels("cpu", "fold", ops, [dtype]) +
        _kernels("cpu", "fold_blocks", ops, [dtype]) +
        _kernels("cuda", "fold", ops, [dtype])
    )

def _heads(op, dtype):
    return _kernels("cpu", "heads", dtypes = [dtype]) if op in ["sum", "mean"] else []

def _accumulate(op, dtype, family = "accumulate"):
    own = _kernels("cpu", family, [op], _widths(dtype)[:1] if op == "assign" else [dtype])
    return own + _kernels("cpu", "filter") + _on_cpu(_LINEARIZE + _copy(dtype)) if own else []

def _accumulate_by_ids(op, dtype):
    """Weighted terms have the accumulator type, a complex sum goes by parts, and args are filled."""
    types = [_PARTS[dtype]] if dtype in _PARTS and op in ["sum", "mean"] else _with_weights(dtype)
    return (
        [need for each in types for need in _accumulate(op, each)] +
        (_on_cpu(_copy("int64")) if op in ["min", "max"] else [])
    )

def _scatter(op, dtype):
    common = _LINEARIZE + _GROUP + _copy(dtype) + _kernels("cpu", "filter")
    cpu_assign = _kernels("cpu", "scatter_fold", ["assign"], _widths(dtype)[:1])
    if op == "assign":
        return common + cpu_assign + _kernels("cuda", "gather", ["assign"])
    return (
        common + _fold([op], dtype) +
        _kernels("cpu", "scatter_fold", [op, "sum"] if op == "sub" else [op], [dtype]) +
        (cpu_assign if op in ["min", "max"] else [])
    )

def _fold_grad(op, dtype):
    return (
        _GROUP + _PACK +
        _kernels("cpu", "fold_grad", _with_arg(op), [dtype]) +
        _kernels("cpu", "fold_grad", ["sum"], _with_weights(dtype)) +
        _kernels("cuda", "fold_grad", _with_arg(op), [dtype])
    )

def _softmax(ops, dtype):
    own = _kernels("cpu", "softmax", ops, [dtype]) + _kernels("cuda", "softmax", ops, [dtype])
    return own + _RESOLVE + _GROUP + _PACK

# ---- Operations. Each takes its reduction, or None, and its dtype. -------------------------------

def _scatter_forward(op, dtype):
    return _scatter(op, dtype) + _accumulate(op, dtype) + _accumulate(op, dtype, "accumulate_columns")

def _scatter_backward(op, dtype):
    passthrough = _gather(dtype) + _copy(dtype) + _fold(["sum"], dtype)
    if dtype not in FLOATS:
        return passthrough

    # A broadcast update's narrow gradient is summed in float32, and then narrowed.
    rounds = DTYPES[dtype].accumulator and op not in ["assign", "sum", "sub"]
    return (
        passthrough + _scatter("assign", dtype) +
        (_scatter(op, dtype) if op in ["prod", "div"] else []) +
        (_fold(["sum"], "float32") + _kernels("cuda", "fold_grad", ["sum"], [dtype]) + _kernels("cpu", "pointwise", ["narrow"], [dtype]) if rounds else []) +
        _fold_grad("sum" if op == "assign" else op, dtype)
    )

def _segment_forward(op, dtype):
    return _RESOLVE + _fold(_with_arg(op), dtype) + _heads(op, dtype) + _accumulate_by_ids(op, dtype)

def _segment_backward(op, dtype):
    return (
        _RESOLVE + _fold_grad(op, dtype) + _heads(op, dtype) +
        (_kernels("cpu", "dot", dtypes = [dtype]) if op in ["sum", "mean"] else []) +
        [need for weights in _with_weights(dtype) for need in _copy(weights)] +
        (_fold(["sum"], dtype) + _accumulate_by_ids("sum", dtype) + _gather(dtype) if op in ["sum", "mean"] else [])
    )

def _gather_forward(_, dtype):
    return _gather(dtype)

def _gather_backward(_, dtype):
    return _scatter_forward("sum", dtype)

def _gather_dot_forward(_, dtype):
    return _RESOLVE + _kernels("cpu", "dot", dtypes = [dtype]) + _kernels("cuda", "dot", dtypes = [dtype])

def _gather_dot_backward(_, dtype):
    return _RESOLVE + _fold(["sum"], dtype) + _heads("sum", dtype)

_FORWARD = ["softmax", "log_softmax"]
_BACKWARD = ["softmax_grad", "log_softmax_grad"]

_COORDINATES = (
    _kernels("cpu", "coordinates") + _kernels("cuda", "coordinates") +
    _kernels("cuda", "unique", dtypes = INDICES + ["uint64"])
)

def _segment_softmax_forward(_, dtype):
    return _softmax(_FORWARD, dtype) + _on_cpu(_gather(dtype))

def _segment_softmax_backward(_, dtype):
    return _softmax(_BACKWARD, dtype) + _on_cpu(_gather(dtype))

def _sparse_softmax_forward(_, dtype):
    return _softmax(_FORWARD, dtype) + _COORDINATES

def _sparse_softmax_backward(_, dtype):
    return _softmax(_BACKWARD, dtype) + _COORDINATES

def _transpose(_, dtype):
    return _copy(dtype) + _kernels("cpu", "copy", ["conjugate"], [dtype]) + _kernels("cpu", "pointwise", ["conjugate"], [dtype])

def _unique(_, dtype):
    return (
        _GROUP + _PACK + _copy(dtype) + _copy("int64") +
        _kernels("cpu", "index_range", dtypes = ["int64"]) +
        _kernels("cpu", "sort_key", dtypes = [dtype, "int64"]) +
        _kernels("cuda", "unique", dtypes = [dtype, "uint64"])
    )

def _plan(_op, _dtype):
    return _RESOLVE + _GROUP

def _operation(names, dtypes, needs, reduce = None, takes_plan = True):
    """`names` are the functions that it serves, and select it in a slice."""
    return struct(names = names, dtypes = dtypes, needs = needs, reduce = reduce, takes_plan = takes_plan)

def _pair(name, forward, dtypes, needs):
    """The runtime counts on a gradient coming right after its operation."""
    names = [function + "_backward" for function in forward.names]
    return {
        name: forward,
        name + "_backward": _operation(names, dtypes, needs, forward.reduce, forward.takes_plan),
    }

def _forms(name):
    return [name, name + "_elements", name + "_nd"]

def _operations():
    operations = {}
    for op, dtypes in SCATTER_REDUCTIONS.items():
        forward = _operation(_forms("scatter"), dtypes, _scatter_forward, op)
        operations |= _pair("scatter_" + op, forward, dtypes, _scatter_backward)
    for op, dtypes in REDUCTIONS.items():
        forward = _operation(["segment_reduce"], dtypes, _segment_forward, op)
        operations |= _pair("segment_" + op, forward, FLOATS, _segment_backward)
    for op, dtypes in WIDE_REDUCTIONS.items():
        operations["segment_wide_" + op] = _operation(["segment_reduce"], dtypes, _segment_forward, "wide_" + op)

    forward = _operation(_forms("gather"), DTYPES.keys(), _gather_forward)
    operations |= _pair("gather", forward, FLOATS, _gather_backward)
    forward = _operation(["gather_dot"], FLOATS, _gather_dot_forward)
    operations |= _pair("gather_dot", forward, FLOATS, _gather_dot_backward)
    forward = _operation(["segment_softmax"], FLOATS, _segment_softmax_forward)
    operations |= _pair("segment_softmax", forward, FLOATS, _segment_softmax_backward)
    forward = _operation(["sparse_softmax"], FLOATS, _sparse_softmax_forward, takes_plan = False)
    operations |= _pair("sparse_softmax", forward, FLOATS, _sparse_softmax_backward)
    return operations | {
        "transpose": _operation(["transpose"], DTYPES.keys(), _transpose, takes_plan = False),
        "unique": _operation(["unique"], ORDERED, _unique, takes_plan = False),
        "plan": _operation(["plan"], INDICES, _plan),
    }

OPERATIONS = _operations()

def needs_of(operation, dtype):
    """Returns the (device, family, op, dtype) of each kernel that the call may run."""
    entry = OPERATIONS[operation]
    return {need: None for need in entry.needs(entry.reduce, dtype) + _kernels("cuda", "device")}.keys()
