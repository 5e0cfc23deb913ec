"""ONNX Runtime's spellings: graphs of one node, with the inputs and the output bound beforehand.

ONNX has no segment operations, and this runtime's Unique inserts every element into a tree.
"""

import os

import onnxruntime as ort
from ml_dtypes import bfloat16
from onnx import helper

from benchmarks.arrays import Array
from benchmarks.harness import Call, Library, Spellings
from benchmarks.problems import Gather, Scatter, ScatterElements, Transpose

REDUCTIONS = {"assign": "none", "sum": "add", "max": "max"}

# The default counts the machine's cores and pins a thread to each, whatever the affinity mask.
CORES = len(os.sched_getaffinity(0))


def _node(
    operator: str, inputs: list[Array], out: Array, threads: int = CORES, **attributes: object
) -> tuple[str, Call]:
    arrays = {f"input{i}": array for i, array in enumerate(inputs)} | {"out": out}
    *names, _ = arrays
    *graph_inputs, graph_output = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    )
    node = helper.make_node(operator, names, ["out"], **attributes)
    graph = helper.make_graph([node], operator, graph_inputs, [graph_output])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    binding = session.io_binding()
    for name, x in arrays.items():
        bind = binding.bind_output if name == "out" else binding.bind_input
        bind(name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)

    def call() -> Array:
        session.run_with_iobinding(binding)
        return arrays["out"]  # The binding holds only addresses, so this keeps the arrays alive.

    return operator, call


def scatter(p: Scatter) -> Spellings:
    # With the output at the target's address, the scatters skip their copy.
    reduction = REDUCTIONS[p.reduce]
    if p.target.dtype == bfloat16:  # It has no arithmetic for them.
        return
    if p.target.ndim == 1:
        yield _node("ScatterElements", [p.out, p.index, p.updates], p.out, reduction=reduction)
    else:
        # Its threads race on a repeated index, and a reduction then loses updates.
        threads = CORES if p.reduce == "assign" else 1
        inputs = [p.out, p.index[:, None], p.updates]
        yield _node("ScatterND", inputs, p.out, threads, reduction=reduction)


def scatter_elements(p: ScatterElements) -> Spellings:
    inputs = [p.out, p.index, p.updates]
    yield _node("ScatterElements", inputs, p.out, axis=p.axis, reduction=REDUCTIONS[p.reduce])


def transpose(p: Transpose) -> Spellings:
    yield _node("Transpose", [p.data], p.out, perm=p.perm)


def gather(p: Gather) -> Spellings:
    yield _node("Gather", [p.data, p.index], p.out)


LIBRARY = Library(
    "ONNX Runtime",
    ort.__version__,
    None,
    {
        Scatter: scatter,
        ScatterElements: scatter_elements,
        Transpose: transpose,
        Gather: gather,
    },
)
