"""torch.compile gives eager's bits, and the operators keep PyTorch's rules."""

import pytest
import torch
from calls import CALLS, assert_same, with_grad
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import skatter
import skatter.torch as sk

# One for each shape rule and gradient. The others differ only in what the kernels do.
VARIED = [
    call
    for call in CALLS
    if call.options.get("reduce") in (None, "min", "max") and not call.options.get("log")
]


@pytest.fixture(autouse=True)
def fresh_compiler(monkeypatch):
    torch.compiler.reset()
    # This cache knows nothing of the operators' rules, and would hide a change to them.
    monkeypatch.setattr("torch._functorch.config.enable_autograd_cache", False)


@pytest.fixture
def sizes_from_data():
    """PyTorch 2.7 needs these for a full graph, and later versions imply them."""
    flags = {"capture_scalar_outputs": True, "capture_dynamic_output_shape_ops": True}
    with torch._dynamo.config.patch(flags):
        yield


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


def with_gradients(function, variables, indices):
    leaves = with_grad(variables)
    result = function(*leaves, *indices)
    return result, torch.autograd.grad(
        result, leaves, torch.linspace(1, 2, result.numel()).view(result.shape)
    )


@pytest.mark.parametrize("call", VARIED, ids=str)
def test_forward_and_backward(call):
    inputs = call.draw()
    assert_same(with_gradients(compiled(call.first), *inputs), with_gradients(call.first, *inputs))


@pytest.mark.parametrize("call", VARIED, ids=str)
def test_opcheck(call):
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            if operator.namespace == "skatter":
                seen.append((operator, arguments))
            return operator(*arguments, **(keywords or {}))

    seen = []
    with Recorder():
        with_gradients(call.first, *call.draw())
    assert len(seen) == 2
    for operator, arguments in seen:
        leaves = [
            x.detach().clone().requires_grad_(x.is_floating_point()) if torch.is_tensor(x) else x
            for x in arguments
        ]
        torch.library.opcheck(operator, tuple(leaves))


def test_opcheck_of_the_operators_without_derivatives():
    ids = torch.tensor([[2, 0], [2, 0], [1, 1]])
    torch.library.opcheck(torch.ops.skatter.plan, (ids[:, 0], 3, False, "error", True, False))
    for axis, padded in [(None, False), (0, False), (-1, True)]:
        torch.library.opcheck(
            torch.ops.skatter.unique, (ids, "first", axis, True, True, True, padded, None)
        )


def attention(features, scores, sources, targets):
    weights = sk.segment_softmax(sk.gather(scores, sources), targets)
    sums = sk.segment_reduce(features, targets, rows=sources, weights=weights)
    return sk.scatter(sk.transpose(sums), sources, -1, reduce="max", axis=2)


def test_inductor_serves_other_shapes_with_one_graph_and_the_same_plans(monkeypatch):
    class Unbuildable:
        pass

    sk._primitive._miniature_plan()  # The checks build this one, once.
    function = compiled(attention, "inductor")
    for stance, nodes, edges in [("default", 11, 700), ("fail_on_recompile", 17, 900)]:
        variables = [torch.rand(nodes, 3, 5), torch.rand(nodes, 3)]
        plans = [sk.Plan(torch.randint(nodes, (edges,)), nodes) for _ in range(2)]
        with torch.compiler.set_stance(stance), monkeypatch.context() as patch:
            patch.setattr(skatter, "Plan", Unbuildable)
            actual = with_gradients(function, variables, plans)
        assert_same(actual, with_gradients(attention, variables, plans))


@pytest.mark.usefixtures("sizes_from_data")
def test_shapes_that_depend_on_the_data():
    def function(x, keys):
        distinct, ids = sk.unique(keys, return_inverse=True)
        plan = sk.Plan(ids, distinct.shape[0])
        return (
            sk.gather(sk.segment_reduce(x, plan, reduce="mean"), ids)
            + sk.segment_reduce(x, ids).sum()
        )

    inputs = [torch.rand(5)], [torch.tensor([9, 4, 9, 7, 4])]
    assert_same(with_gradients(compiled(function), *inputs), with_gradients(function, *inputs))


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_in_place(reduce):
    def update(table, index, updates):
        return sk.scatter(table, index, updates, reduce=reduce, out=table)

    table = torch.ones(3)
    compiled(update)(table, torch.tensor([2, 2]), torch.tensor([4.0, 5]))
    assert table.tolist() == [1, 1, 10 if reduce == "sum" else 5]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("layer", "start", "dynamic", "in_place"),
    [
        (None, 0, True, True),
        (None, 1, True, True),
        (1, 0, False, True),
        # Inductor would hand an operator the wrong memory for these views, so they are copied.
        (1, 0, True, False),
        (1, 1, False, False),
    ],
)
def test_inductor_updates_a_cache_in_place(mode, layer, start, dynamic, in_place, monkeypatch):
    def update(cache, index, rows):
        if layer is None:
            sk.scatter(cache, index, rows, out=cache)
        else:
            sk.scatter(cache[layer], index, rows, out=cache[layer])

    def spy(target, *arguments, out, **keywords):
        written.append(None if out is None else (target.data_ptr(), out.data_ptr()))
        return scatter(target, *arguments, out=out, **keywords)

    function = torch.compile(update, fullgraph=True, dynamic=dynamic)
    with mode():
        actual, expected = torch.zeros(5, 6, 4), torch.zeros(5, 6, 4)
        cache, index, rows = actual[start:], torch.tensor([2, 0]), torch.arange(4.0)
        function(cache, index, rows)
        update(expected[start:], index, rows + 1)
        written, scatter = [], skatter.scatter
        monkeypatch.setattr(skatter, "scatter", spy)
        function(cache, index, rows + 1)
    assert_same(actual, expected)
    address = (cache if layer is None else cache[layer]).data_ptr()
    assert written == [(address, address) if in_place else None]


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_in_place_under_the_transforms(reduce):
    def update(table, updates):
        table = table * 1
        return sk.scatter(table, [2, 2], updates, reduce=reduce, out=table)

    def transformed(table, updates):
        tangent = torch.func.jvp(update, (table, updates), (table, updates))[1]
        return torch.vmap(update)(table.expand(2, 3), updates.expand(2, 2)), tangent

    inputs = [torch.ones(3), torch.tensor([4.0, 5])]
    assert_same(with_gradients(compiled(update), inputs, []), with_gradients(update, inputs, []))
    function = torch.compile(transformed, fullgraph=True, backend="aot_eager")
    assert_same(function(*inputs), transformed(*inputs))


def test_inductor_updates_a_table_from_a_clone_of_itself():
    def update(x, index):
        return sk.scatter(x, index, x[1:].clone(), reduce="sum", out=x)

    function = torch.compile(update, fullgraph=True)
    assert function(torch.tensor([1.0, 2, 4]), torch.tensor([1, 2])).tolist() == [1, 4, 8]


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_dual_tensors_inside_the_graph(backend):
    def tangent(x, index):
        with forward_ad.dual_level():
            table = forward_ad.make_dual(x, x) * 1
            sk.scatter(table, index, sk.gather(table, index), reduce="sum", out=table)
            return forward_ad.unpack_dual(table).tangent

    function = torch.compile(tangent, fullgraph=True, backend=backend)
    assert function(torch.tensor([1.0, 2]), torch.tensor([1, 1])).tolist() == [1, 6]


@pytest.mark.parametrize("fullgraph", [False, True])
def test_num_segments_may_be_a_tensor(fullgraph, request):
    if fullgraph:
        request.getfixturevalue("sizes_from_data")

    def function(x, ids):
        count = ids.max() + 2
        shares = sk.segment_softmax(x, ids, num_segments=count)
        return sk.segment_reduce(x, sk.Plan(ids, count), weights=shares, num_segments=count)

    optimized = torch.compile(function, fullgraph=fullgraph, backend="aot_eager")
    for ids in [[0, 1, 0], [3, 1, 1]]:
        inputs = [torch.tensor([1.0, 2, 4])], [torch.tensor(ids)]
        assert_same(with_gradients(optimized, *inputs), with_gradients(function, *inputs))


def test_numbers_lists_and_backward_functions():
    def function(x, value, count):
        sums = sk.segment_reduce(
            x, [0, 2, 0], weights=[1, 2, 0.5], num_segments=count, empty_value=value
        )
        filled = sk.scatter(sums, [0], value, reduce="sum")
        return filled, sk.gather_backward(x, x, [0, 0, 1])

    for dtype in [torch.float32, torch.float16]:
        for arguments in [(1.5, 3), (-2.25, 5)]:
            x = torch.tensor([1.0, 2, 4], dtype=dtype)
            assert_same(compiled(function)(x, *arguments), function(x, *arguments))


def test_transforms_inside_the_graph():
    def loss(x):
        return sk.segment_softmax(x, torch.tensor([0, 1, 0]), num_segments=2).square().sum()

    def derivatives(x):
        return torch.vmap(torch.func.grad(loss))(x), torch.func.jvp(loss, (x[0],), (x[1],))[1]

    x = torch.rand(2, 3)
    torch.testing.assert_close(
        torch.compile(derivatives, fullgraph=True, backend="aot_eager")(x), derivatives(x)
    )
