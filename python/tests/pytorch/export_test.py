"""torch.jit.trace and the ONNX exporters record PyTorch's own operators, which serve any size."""

import io
import math

import pytest
import torch
from calls import CALLS, with_grad

import skatter
import skatter.torch as sk


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, equal_nan=True)


def traced(function, inputs):
    graph = torch.jit.trace(function, tuple(inputs), check_trace=False)
    assert "skatter" not in str([node.kind() for node in graph.inlined_graph.nodes()])
    file = io.BytesIO()
    torch.jit.save(graph, file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


def exported(function, inputs, dynamo, dynamic=True):
    """Returns a function that runs the exported model in ONNX Runtime."""
    import onnxruntime

    class Model(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    names = [f"input{i}" for i in range(len(inputs))]
    options = {"input_names": names, "opset_version": 18, "dynamo": dynamo, "verbose": False}
    if dynamo:
        shapes = (tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs),) if dynamic else None
        program = torch.onnx.export(Model().eval(), tuple(inputs), dynamic_shapes=shapes, **options)
        model = program.model_proto.SerializeToString()
    else:
        axes = {name: {0: f"{name}_rows"} for name in names} if dynamic else None
        torch.onnx.export(
            Model(), tuple(inputs), file := io.BytesIO(), dynamic_axes=axes, **options
        )
        model = file.getvalue()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, settings)

    def run(*inputs):
        given = dict(zip(names, inputs, strict=True))
        feed = {x.name: given[x.name].numpy() for x in session.get_inputs()}
        return tuple(map(torch.from_numpy, session.run(None, feed)))

    return run


RECORDERS = {
    "jit.trace": traced,
    "onnx_torchscript": lambda function, inputs: exported(function, inputs, dynamo=False),
    "onnx_dynamo": lambda function, inputs: exported(function, inputs, dynamo=True),
}
by_each_recorder = pytest.mark.parametrize("record", RECORDERS.values(), ids=RECORDERS)


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_a_traced_call_has_skatters_values_and_gradients(call):
    variables, indices = call.draw(0)
    graph = traced(lambda *x: call(*x), variables + indices)
    variables, indices = call.draw(1)
    assert_close(graph(*variables, *indices), call(*variables, *indices))

    def gradients(function):
        leaves = with_grad(variables)
        result = function(*leaves, *indices)
        result = result[0] if isinstance(result, tuple) else result
        upstream = torch.linspace(1, 2, result.numel()).view(result.shape)
        return torch.autograd.grad(result, leaves, upstream)

    assert_close(gradients(graph), gradients(call))


@pytest.mark.parametrize("rule", ["exact", "first", "passthrough"])
def test_a_traced_scatter_keeps_its_rule(rule):
    def function(target, updates):
        return sk.scatter(target, [0, 0, 0], updates, reduce="max", rule=rule)

    inputs = (torch.tensor([1.0, 1]), torch.tensor([5.0, 5, 2]))
    jacobian = torch.autograd.functional.jacobian
    assert_close(jacobian(traced(function, inputs), inputs), jacobian(function, inputs))


def test_every_call_in_onnx_runtime():
    """By the TorchScript exporter, which takes a fraction of the other's time."""

    def draw(seed):
        draws = [call.draw(seed, torch.float32) for call in CALLS]
        return [x for variables, indices in draws for x in variables + indices]

    def function(*inputs):
        rest = iter(inputs)
        return tuple(
            call.first(*(next(rest) for _ in [*call.variables, *call.indices])) for call in CALLS
        )

    assert_close(
        exported(function, draw(0), dynamo=False, dynamic=False)(*draw(1)), function(*draw(1))
    )


def graph_network(features, sources, targets, offsets):
    nodes = features.shape[0]
    plan = sk.Plan(targets, nodes)
    messages = sk.gather(features, sources)
    shares = sk.segment_softmax(messages[:, 0], plan)
    heard = sk.segment_reduce(features, plan, rows=sources, weights=shares)
    sk.scatter(heard, targets, messages, reduce="sum", out=heard)
    coordinates = torch.stack([targets, sources], 1)
    return (
        heard,
        *sk.segment_reduce(messages, targets, reduce="max", return_arg=True),
        sk.segment_reduce(sk.transpose(features), offsets=offsets, reduce="logsumexp", axis=1),
        sk.segment_reduce(sources - 5, targets, reduce="mean", num_segments=nodes),
        sk.scatter(features, targets - 2, messages, out_of_range="drop"),
        sk.gather_nd(features, coordinates - 1, out_of_range="clamp"),
        *sk.sparse_softmax(coordinates, messages[:, 1], return_permutation=True),
    )


def graph(nodes, edges, graphs):
    generator = torch.Generator().manual_seed(edges)
    sources, targets = torch.randint(nodes, (2, edges), generator=generator)
    offsets = torch.randint(nodes + 1, (graphs + 1,), generator=generator).sort().values
    return [torch.randn(nodes, 3, generator=generator), sources, targets, offsets]


@by_each_recorder
def test_a_model_serves_other_sizes_and_fails_on_a_bad_index(record):
    model = record(graph_network, graph(5, 11, 3))
    for sizes in [(9, 40, 4), (20, 7, 1), (1, 1, 1), (4, 0, 2)]:
        assert_close(model(*graph(*sizes)), graph_network(*graph(*sizes)))

    features, *indices = graph(6, 30, 2)
    features[0, 0], features[1], features[2, 1] = math.nan, -math.inf, math.inf
    assert_close(model(features, *indices), graph_network(features, *indices))

    for place, value in [(1, -1), (1, 6), (2, -1), (2, 6), (3, -1), (3, 7)]:
        inputs = graph(6, 30, 2)
        inputs[place][-1] = value
        with pytest.raises(Exception, match=r"out of (data )?(range|bounds)"):
            model(*inputs)


@pytest.mark.parametrize("constant_indices", [False, True])
def test_static_shapes_that_are_large_enough_for_the_runtime_to_share_constants(constant_indices):
    features, *indices = graph(40, 90, 30)
    inputs = [features] if constant_indices else [features, *indices]

    def function(features, *given):
        return graph_network(features, *(given or indices))

    assert_close(
        exported(function, inputs, dynamo=False, dynamic=False)(*inputs), function(*inputs)
    )


@pytest.mark.parametrize("record", [RECORDERS["jit.trace"], RECORDERS["onnx_torchscript"]])
def test_other_dtypes(record):
    def function(x, ids):
        large = x.long() * 2**40 + 1
        return (
            sk.segment_reduce((x * 300).half(), ids, reduce="mean"),
            sk.segment_softmax(x.half(), ids),
            sk.segment_reduce(large, ids, reduce="mean"),
            sk.scatter(large, ids, x.long(), reduce="div"),
            sk.segment_reduce(x.to(torch.int8), ids, reduce="min"),
            sk.segment_reduce(x.int(), x > 0, reduce="prod"),
            sk.scatter(x > 0, ids, x < 0, reduce="sum"),
        )

    inputs = [torch.tensor([200.0, 150, -7, -2, 3]).clamp(max=120), torch.tensor([0, 0, 2, 2, 2])]
    assert_close(record(function, inputs)(*inputs), function(*inputs))


@pytest.mark.parametrize("record", [RECORDERS["jit.trace"], RECORDERS["onnx_torchscript"]])
@pytest.mark.parametrize("make", [sk.Plan, skatter.Plan])
def test_a_plan_from_outside_becomes_a_constant(record, make):
    plan = make(torch.tensor([2, -1, 0, 2]), 3, out_of_range="drop")
    model = record(lambda x: (sk.segment_reduce(x, plan),), [torch.zeros(4)])
    assert model(torch.tensor([1.0, 2, 4, 8]))[0].tolist() == [4, 0, 9]


def test_a_traced_size_serves_as_a_number():
    graph = traced(lambda x: sk.scatter(x, [0], x.shape[0]), [torch.zeros(2)])
    assert graph(torch.zeros(3)).tolist() == [3, 0, 0]


def test_unique_and_the_backward_functions_are_traced_as_skatters_operators():
    def function(x, ids):
        return sk.unique(ids), sk.gather_backward(x, x, ids)

    graph = torch.jit.trace(function, (torch.ones(2), torch.tensor([0, 1])), check_trace=False)
    results = graph(torch.ones(3), torch.tensor([2, 0, 2]))
    assert [x.tolist() for x in results] == [[0, 2], [1, 0, 2]]


def test_a_bad_call_is_refused_while_it_is_recorded():
    with pytest.raises(ValueError, match="reduce must be one of"):
        traced(lambda x: sk.segment_reduce(x, [0, 1], reduce="median"), [torch.ones(2)])
    with pytest.raises(ValueError, match="there are 2 entries"):
        traced(lambda x: sk.segment_reduce(x, [0]), [torch.ones(2)])
