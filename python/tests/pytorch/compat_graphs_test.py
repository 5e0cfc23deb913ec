"""Models that call scatter_compat, as scripts, traces and ONNX files that run without skatter."""

import io
import subprocess
import sys

import pytest
import torch
from compat_calls import CALLS, Call, Model
from torch.testing import assert_close

from skatter.torch import scatter_compat as ts

pytestmark = [
    pytest.mark.filterwarnings("error::torch.jit.TracerWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]
FLOATS_ONLY = ("softmax", "logsumexp", "std")


class Layer(torch.nn.Module):
    """As users write one: `dim_size` comes from a shape, from the index, or from `out`."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 3)

    def forward(self, x, edges, indptr):
        source, target = edges[0], edges[1]
        messages = self.linear(x)[source]
        weights = ts.scatter_softmax(messages.sum(1), target, dim_size=x.size(0))
        heard = ts.scatter(messages * weights[:, None], target, 0, dim_size=x.size(0))
        ts.scatter_add(messages, source, 0, out=heard)
        pooled = ts.segment_csr(heard, indptr, reduce="max")
        return ts.gather_csr(pooled, indptr), ts.scatter(messages, target, 0, reduce="mean")


@pytest.fixture
def layer():
    torch.manual_seed(0)
    return Layer().eval()


def graph(nodes):
    generator = torch.Generator().manual_seed(nodes)
    edges = torch.randint(nodes, (2, 3 * nodes), generator=generator)
    indptr = torch.tensor([0, *range(0, nodes, 3), nodes])
    return torch.randn(nodes, 3, generator=generator), edges, indptr


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_script(call):
    scripted = torch.jit.script(getattr(ts, call.name))
    for dtype in [torch.float16, *[torch.int32] * (not call.name.endswith(FLOATS_ONLY))]:
        tensors = call.draw(1, dtype)
        assert_close(call(*tensors, function=scripted), call(*tensors))
    tensors = call.draw(1)
    variables = [x.requires_grad_() for x in tensors[::2]]
    actual, expected = call(*tensors, function=scripted), call(*tensors)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(x[0].square().sum(), variables) for x in (actual, expected)))


def test_a_trace_serves_other_sizes():
    model = Model(CALLS)
    traced = torch.jit.trace(model, model.draw(), check_trace=False)
    with torch.jit.optimized_execution(False):
        assert_close(traced(*model.draw(2)), model(*model.draw(2)))


def test_saved_models_run_where_skatter_cannot_be_imported(layer, tmp_path):
    torch.jit.save(torch.jit.script(layer), tmp_path / "scripted")
    torch.jit.save(torch.jit.trace(layer, graph(5)), tmp_path / "traced")
    for name in {call.name for call in CALLS}:
        torch.jit.save(torch.jit.script(getattr(ts, name)), f"{tmp_path}/{name}.function")
    torch.save((graph(11), layer(*graph(11))), tmp_path / "case")
    program = """
import glob, sys
sys.modules["skatter"] = None
import torch
inputs, expected = torch.load("case")
for name in ["scripted", "traced"]:
    torch.testing.assert_close(torch.jit.load(name)(*inputs), expected)
print(len([torch.jit.load(name) for name in glob.glob("*.function")]))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert int(printed) == len({call.name for call in CALLS})


def exported(model, inputs, dynamo, dynamic=True):
    """Returns the model in ONNX Runtime, as a function. If `dynamic`, it takes any sizes."""
    # Imported before PyTorch, it would load the system's libstdc++, which may be too old for that.
    import onnxruntime

    names = [f"input{i}" for i in range(len(inputs))]
    options = {"input_names": names, "opset_version": 18, "verbose": False}
    if dynamo:
        shapes = tuple(dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO) for x in inputs)
        shapes = (shapes,) if isinstance(model, Model) else shapes
        program = torch.onnx.export(model, inputs, dynamo=True, dynamic_shapes=shapes, **options)
        content = program.model_proto.SerializeToString()
    else:
        axes = {name: list(range(x.ndim)) for name, x in zip(names, inputs, strict=True)}
        axes = axes if dynamic else None
        file = io.BytesIO()
        torch.onnx.export(model, inputs, file, dynamo=False, dynamic_axes=axes, **options)
        content = file.getvalue()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])

    def run(*inputs):
        # An exporter drops an input that only gives a shape, if that is static.
        feeds = {x.name: inputs[names.index(x.name)].numpy() for x in session.get_inputs()}
        return tuple(map(torch.from_numpy, session.run(None, feeds)))

    return run


@pytest.mark.parametrize("dynamo", [False, True])
def test_a_layer_in_onnx_runtime(layer, dynamo):
    run = exported(layer, graph(5), dynamo)
    assert_close(run(*graph(11)), layer(*graph(11)))
    x, edges, indptr = graph(11)
    assert_close(run(x, edges[:, :0], indptr), layer(x, edges[:, :0], indptr))
    with pytest.raises(Exception, match="out of data bounds"):
        run(x, edges, indptr[[0, 1, 3, 2, 4, 5]])


@pytest.mark.parametrize("call", [call for call in CALLS if call.form == "rows"], ids=str)
def test_each_function_by_the_torchscript_exporter(call):
    model = Model([call])
    for dynamic, inputs in [(False, model.draw(2)), (True, model.draw())]:
        run = exported(model, model.draw(2), dynamo=False, dynamic=dynamic)
        assert_close(run(*inputs), model(*inputs))


@pytest.mark.parametrize("name", ["scatter_mul", "scatter_max", "scatter_softmax"])
def test_an_index_that_is_a_constant_of_the_model(name):
    src, index = torch.randn(90, 8), torch.arange(90) % 40

    class Layer(torch.nn.Module):
        def forward(self, src):
            result = getattr(ts, name)(src, index, 0, dim_size=40)
            return result if isinstance(result, tuple) else (result,)

    assert_close(exported(Layer(), (src,), dynamo=False, dynamic=False)(src), Layer()(src))


def test_special_values_in_onnx_runtime():
    class Functions(torch.nn.Module):
        def forward(self, src, index):
            composites = [getattr(ts, name)(src, index) for name in ts.composite.__all__]
            return *ts.scatter_max(src, index), *composites

    src = torch.tensor([-torch.inf, -torch.inf, torch.nan, 1, torch.inf, 1, 2, torch.nan])
    inputs = (src, torch.tensor([0, 0, 1, 1, 2, 2, 4, 4]))
    actual = exported(Functions(), inputs, dynamo=False)(*inputs)
    assert_close(actual, Functions()(*inputs), equal_nan=True)


def test_the_other_steps_by_the_dynamo_exporter():
    """It is slow, so these calls are only those that the layer leaves out."""
    model = Model(
        [
            Call("scatter_mul", "shared"),
            Call("scatter_min", "full", has_out=True),
            Call("scatter_std", "rows"),
            Call("scatter_logsumexp", "shared", has_out=True),
        ]
    ).eval()
    assert_close(exported(model, model.draw(1), dynamo=True)(*model.draw(2)), model(*model.draw(2)))


def test_symbolic_trace_records_each_call(layer):
    traced = torch.fx.symbolic_trace(layer)
    assert ts.segment_csr in [node.target for node in traced.graph.nodes]
    assert_close(traced(*graph(7)), layer(*graph(7)))
