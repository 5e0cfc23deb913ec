"""Users' own messages: the forms that fuse, and that any other use sees an ordinary tensor."""

import copy
import math
import pickle

import pytest
import torch
from pyg_compare import EDGES, NODES, WIDTH, compare, graph, values
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn import MessagePassing

import skatter.pyg
import skatter.torch as sk

HEADS = 2


class Layer(MessagePassing):
    """Its message is a function of `x_i`, `x_j` and a weight for each edge and head."""

    def __init__(self, form, aggr="sum", node_dim=0, **options):
        super().__init__(aggr, node_dim=node_dim, **options)
        self.form = form

    def forward(self, x, edge_index, w):
        return self.propagate(edge_index, x=x, w=w)

    def message(self, x_i, x_j, w):
        return self.form(x_i, x_j, w)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def check(form, aggr="sum", **options):
    x, edge_index, w = values(NODES, HEADS, WIDTH), graph(), values(EDGES, HEADS, 1)
    layer = Layer(form, aggr, **options)
    return compare(lambda: layer(x, edge_index, w), [x, w])


FUSED = {
    "row": lambda x_i, x_j, w: x_j,
    "own_row": lambda x_i, x_j, w: x_i,
    "by_edge": lambda x_i, x_j, w: w[:, :1] * x_j,
    "by_head": lambda x_i, x_j, w: torch.mul(x_j, w),
    "by_element": lambda x_i, x_j, w: x_j * (w + torch.arange(WIDTH)),
    "by_scalar": lambda x_i, x_j, w: w.mean() * x_j / w[0, 0],
    "by_both": lambda x_i, x_j, w: x_j * w * w[:, 1:],
    "by_positive": lambda x_i, x_j, w: x_j * w.exp(),
    "by_numbers": lambda x_i, x_j, w: 2 * (x_j / 3 * w),
    "by_mask": lambda x_i, x_j, w: x_j * (w > -9),
    "divided": lambda x_i, x_j, w: x_j / w.exp(),
    "flattened": lambda x_i, x_j, w: (x_j * w).view(x_j.size(0), -1),
    "split": lambda x_i, x_j, w: x_j.unflatten(2, (2, -1)) * w.unsqueeze(-1),
    "frozen_weights": lambda x_i, x_j, w: x_j * w.detach(),
}


@pytest.mark.parametrize("aggr", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize("form", FUSED)
def test_known_forms_fuse(form, aggr):
    assert check(FUSED[form], aggr) == {"fused"}


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_a_dot_product_of_two_rows_fuses(flow):
    def form(x_i, x_j, w):
        return x_j * (x_i * x_j).sum(-1, keepdim=True).tanh()

    assert check(form, flow=flow) == {"dot", "fused"}


def test_weights_that_depend_on_the_built_rows_of_another_gather():
    assert check(lambda x_i, x_j, w: x_j * x_i.amax(-1, True)) == {"gathered", "fused"}


@pytest.mark.parametrize("aggr", ["sum", "max"])
def test_a_batch_of_features_on_one_graph(aggr):
    x, edge_index, w = values(3, NODES, WIDTH), graph(), values(EDGES)
    layer = Layer(lambda x_i, x_j, w: w.view(-1, 1) * x_j, aggr, node_dim=-2)
    assert compare(lambda: layer(x, edge_index, w), [x, w]) == {"fused"}
    layer.form = lambda x_i, x_j, w: (w.view(-1, 1) * x_j).sin()
    assert compare(lambda: layer(x, edge_index, w), [x, w]) == {"gathered"}


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return 2 * ctx.saved_tensors[0] * grad


SCRIPTED = torch.jit.CompilationUnit("""
def sine(x):
    return x.sin()
def double_in_place(x):
    return x.mul_(2)
""")


def changed_in_place(x_i, x_j, w):
    x_j.mul_(3)
    return Square.apply(x_j)


def changed_after_a_view(x_i, x_j, w):
    view = x_j.view(EDGES, -1)
    x_j[0] = 5
    return view


def changed_through_a_view(x_i, x_j, w):
    x_j.view(EDGES, -1).mul_(3)
    return x_j


def changed_after_a_product(x_i, x_j, w):
    product = x_j * w.detach()
    x_j.zero_()
    return product + x_j


def first_used_without_gradients(x_i, x_j, w):
    with torch.no_grad():
        scale, frozen = x_j.abs().amax(), x_i * w
    return x_j * scale + frozen


def with_a_hook(x_i, x_j, w):
    x_j.register_hook(lambda grad: grad * 3)
    return x_j


OTHERS = {
    "sum": lambda x_i, x_j, w: x_j + x_i * w,
    "product": lambda x_i, x_j, w: x_i * x_j,
    "product_summed_over_heads": lambda x_i, x_j, w: (x_i * x_j).sum(1),
    "weighted_product": lambda x_i, x_j, w: (x_i * w * x_j).sum(-1),
    "by_feature": lambda x_i, x_j, w: x_j * w[:WIDTH, 0, 0],
    "over_rows": lambda x_i, x_j, w: w / x_j,
    "rounded": lambda x_i, x_j, w: x_j.div(w, rounding_mode="floor") + x_j,
    "regrouped": lambda x_i, x_j, w: x_j.view(-1, WIDTH).flip(0).view(EDGES, -1),
    "list": lambda x_i, x_j, w: torch.cat(tensors=[x_i, x_j], dim=-1),
    "own_list": lambda x_i, x_j, w: torch.cat(type("List", (list,), {})([x_i, x_j]), -1),
    "dropout": lambda x_i, x_j, w: functional.dropout(x_j, 0.5),
    "numpy": lambda x_i, x_j, w: x_j + torch.tensor(x_i.detach().numpy()),
    "printed": lambda x_i, x_j, w: x_j + len(repr(x_j.detach())),
    "pickled": lambda x_i, x_j, w: x_j + pickle.loads(pickle.dumps(x_i)).detach(),
    "copied": lambda x_i, x_j, w: x_j + copy.deepcopy(x_i.detach()),
    "function": lambda x_i, x_j, w: Square.apply(x_j * (w + x_i.sum())),
    "checkpoint": lambda x_i, x_j, w: checkpoint(torch.sin, x_j, use_reentrant=False),
    "weighted_in_a_checkpoint": lambda x_i, x_j, w: checkpoint(
        torch.mul, x_j, w, use_reentrant=False
    ),
    "torch_func": lambda x_i, x_j, w: torch.func.grad(lambda x: (x * x_i).sin().sum())(x_j) + x_i,
    "scripted": lambda x_i, x_j, w: SCRIPTED.sine(x_j * w),
    "scripted_in_place": lambda x_i, x_j, w: SCRIPTED.double_in_place(x_j),
    "compiled": lambda x_i, x_j, w: torch.compile(lambda x: x.sin() * 2, backend="aot_eager")(x_j),
    "vmapped": lambda x_i, x_j, w: torch.vmap(torch.sin)(x_j),
    "skatter": lambda x_i, x_j, w: sk.gather(x_j, torch.arange(EDGES).flip(0)),
    "changed_in_place": changed_in_place,
    "changed_after_a_view": changed_after_a_view,
    "changed_through_a_view": changed_through_a_view,
    "changed_after_a_product": changed_after_a_product,
    "first_used_without_gradients": first_used_without_gradients,
    "with_a_hook": with_a_hook,
}


@pytest.mark.parametrize("form", OTHERS)
def test_any_other_use_gets_the_values_and_the_gradients(form):
    assert check(OTHERS[form]) == {"gathered"}


@pytest.mark.parametrize("aggr", ["sum", "max"])
@pytest.mark.parametrize(
    "form",
    [
        lambda x_i, x_j, w: x_j * (x_i * x_j).sum(-1, True) * w,
        lambda x_i, x_j, w: Square.apply(x_j * w),
    ],
    ids=["fused", "function"],
)
def test_a_loss_on_gradients(form, aggr):
    x, edge_index, w = values(NODES, HEADS, WIDTH), graph(), values(EDGES, HEADS, 1)
    layer = Layer(form, aggr)

    def forces():
        return torch.autograd.grad(layer(x, edge_index, w).square().sum(), x, create_graph=True)

    assert compare(forces, [x, w])


@pytest.mark.parametrize("aggr", ["min", "max"])
@pytest.mark.parametrize("form", ["row", "by_positive", "by_head"])
def test_ties_share_the_gradient_as_in_pyg(form, aggr):
    """That includes ties at zero, of either sign."""
    choices = torch.tensor([-1.0, -0.0, 0.0, 0.0, 1.0]).double()
    x = choices[torch.randint(5, (NODES, HEADS, WIDTH))].requires_grad_()
    w = choices[torch.randint(5, (EDGES, HEADS, 1))].requires_grad_()
    layer, edge_index = Layer(FUSED[form], aggr), graph()
    outcomes = compare(lambda: layer(x, edge_index, w), [x, w])
    assert outcomes == {"gathered" if form == "by_head" else "fused"}


@pytest.mark.parametrize("special", [math.nan, math.inf])
@pytest.mark.parametrize("aggr", ["sum", "max"])
@pytest.mark.parametrize("form", ["row", "by_positive", "by_head"])
def test_features_that_are_not_finite(form, aggr, special):
    x, edge_index, w = values(NODES, HEADS, WIDTH), graph(), values(EDGES, HEADS, 1)
    x.data[edge_index[0, 0], 0, 0] = special
    layer = Layer(FUSED[form], aggr)
    assert compare(lambda: layer(x, edge_index, w), [x, w])


@pytest.mark.parametrize("aggr", ["sum", "max"])
def test_features_and_result_may_change_in_place_after_the_call(aggr):
    x, edge_index, w = values(NODES, HEADS, WIDTH), graph(), values(EDGES, HEADS, 1)
    layer = Layer(lambda x_i, x_j, w: x_j * (x_i * x_j).sum(-1, True) * w, aggr)

    def run():
        hidden = x * 2
        result = layer(hidden, edge_index, w)
        hidden += result.relu_() if aggr == "sum" else result
        return hidden

    assert compare(run, [x, w]) == {"dot", "fused"}


def test_rows_that_a_layer_keeps_hold_the_values_of_that_call():
    kept, x, edge_index = [], values(NODES, WIDTH) * 2, graph()
    expected = x[edge_index[0]]
    with skatter.pyg.enable():
        Layer(lambda x_i, x_j, w: kept.append(x_j) or x_j)(x, edge_index, None)
    x.zero_()
    assert torch.equal(kept[0], expected)
    assert type(kept[0]) is torch.Tensor
    assert kept[0].requires_grad


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("alias", [lambda x: x, lambda x: x.data], ids=["itself", "data"])
@pytest.mark.parametrize("nodes", [NODES, 3 * EDGES])
def test_inputs_that_change_inside_the_message(nodes, alias, mode):
    def run():
        x, w, edge_index = torch.randn(nodes, WIDTH), torch.randn(EDGES, 1), graph()

        def form(x_i, x_j, w):
            message = x_j * w
            for changed in (x, w, edge_index[0]):
                alias(changed).zero_()
            return message

        return Layer(form)(x, edge_index, w)

    with mode():
        assert compare(run) == {"fused"}


@pytest.mark.parametrize(
    ("features", "weights"),
    [
        (torch.float32, torch.float64),
        (torch.bfloat16, torch.float32),
        (torch.bfloat16, torch.bfloat16),
        (torch.float32, torch.int64),
        (torch.int64, torch.float32),
        (torch.int64, torch.int64),
        (torch.complex64, torch.float32),
        (torch.float32, torch.complex64),
    ],
)
def test_dtypes_are_promoted_as_in_pytorch(features, weights):
    x, w = torch.randint(3, (NODES, WIDTH)).to(features), torch.randint(3, (EDGES, 1)).to(weights)
    layer, edge_index = Layer(lambda x_i, x_j, w: w * x_j), graph()
    outcomes = compare(lambda: layer(x, edge_index, w))
    assert ("fused" in outcomes) == (features.is_floating_point and not weights.is_complex)


@pytest.mark.parametrize("shape", [(), (1,), (1, 1), (1, WIDTH)])
def test_a_single_edge_is_not_taken_for_a_broadcast_axis(shape):
    x, w = values(NODES, WIDTH, dtype=torch.float32), values(*shape)
    layer, edge_index = Layer(lambda x_i, x_j, w: x_j * w / w.exp()), graph()[:, :1]
    assert compare(lambda: layer(x, edge_index, w), [x, w], rtol=1e-5, atol=1e-5) == {"fused"}
