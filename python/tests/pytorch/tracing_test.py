"""Every tracer sees the calls, and so does functionalize."""

import pytest
import torch
from calls import CALLS, assert_same
from torch.func import functionalize, grad, vmap
from torch.fx.experimental.proxy_tensor import make_fx

import skatter.torch as sk
from skatter.torch import gather

ONE_OF_EACH = list({call.operation: call for call in CALLS}.values())


@pytest.mark.parametrize("call", ONE_OF_EACH, ids=str)
@pytest.mark.parametrize(
    "mode", [{}, {"pre_dispatch": True}, {"tracing_mode": "symbolic"}], ids=str
)
def test_make_fx_records_a_node(call, mode):
    first, second = ([*variables, *indices] for variables, indices in map(call.draw, range(2)))
    graph = make_fx(lambda *x: call.first(*x), **mode)(*first)
    assert sum(str(node.target).startswith("skatter.") for node in graph.graph.nodes) == 1
    assert_same(graph(*second), call.first(*second))


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_functionalize_nests_with_the_other_transforms(call):
    variables, indices = call.draw()

    def loss(x):
        return call.finite(x, *variables[1:], *indices).mul_(2).square().sum()

    x = variables[0]
    assert_same(functionalize(call)(*variables, *indices), call(*variables, *indices))
    assert_same(functionalize(grad(loss))(x), grad(loss)(x))
    assert_same(grad(functionalize(loss))(x), grad(loss)(x))
    assert_same(vmap(functionalize(loss))(x[None]), vmap(loss)(x[None]))


def test_functionalize_removes_a_scatter_in_place():
    def update(x):
        table = x * 1
        sk.scatter(table[0], [1], 5, reduce="sum", out=table[0])
        return table

    graph = make_fx(functionalize(update))(torch.zeros(2, 2))
    operators = [node.target for node in graph.graph.nodes if node.op == "call_function"]
    assert torch.ops.skatter.scatter.default in operators
    assert not any(operator._schema.is_mutable for operator in operators)
    assert graph(torch.ones(2, 2)).tolist() == [[1, 6], [1, 1]]


def test_torch_export_keeps_skatters_operators_and_their_gradients():
    class Model(torch.nn.Module):
        def forward(self, x, ids):
            sums = sk.segment_reduce(x, ids, num_segments=2)
            return sk.scatter(sums, ids, x, reduce="max", out=sums)

    ids = torch.tensor([0, 1, 1])
    program = torch.export.export(Model(), (torch.ones(3), ids), strict=False)
    assert "skatter.segment_reduce" in str(program.graph)
    x = torch.tensor([1.0, -2, 4], requires_grad=True)
    result = program.module()(x, ids)
    assert (result.tolist(), torch.autograd.grad(result.sum(), x)[0].tolist()) == (
        [1, 4],
        [1, 0, 1],
    )


def test_symbolic_trace_records_a_call_or_says_why_not():
    graph = torch.fx.symbolic_trace(lambda x, ids: sk.segment_reduce(x, ids, reduce="max"))
    assert sk.segment_reduce in [node.target for node in graph.graph.nodes]
    assert graph(torch.tensor([1.0, 2, 4]), torch.tensor([0, 1, 1])).tolist() == [1, 4]
    for function in [lambda x: gather(x, [0]), lambda ids: sk.Plan(ids, 2)]:
        with pytest.raises(TypeError, match=r"torch\.fx\.symbolic_trace.*torch\.fx\.wrap"):
            torch.fx.symbolic_trace(function)
