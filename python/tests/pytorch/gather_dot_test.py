"""What is particular to gather_dot. Through calls.py, it is in the tests of every transform too."""

import pytest
import torch
from calls import assert_same, with_grad
from torch.func import grad, vmap

import skatter.torch as sk

SOURCES, TARGETS = torch.tensor([[0, 2, 2, 1, 3], [1, 1, 0, 3, 3]])


def features(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def link_loss(x, sources, targets):
    return sk.gather_dot(x, x, sources, targets).sigmoid().sum()


def test_one_table_on_both_sides_has_pytorchs_derivatives():
    def derivatives(loss):
        (x,) = with_grad([features(4, 2, 3)])
        (first,) = torch.autograd.grad(loss(x), x, create_graph=True)
        (second,) = torch.autograd.grad(first.square().sum(), x, create_graph=True)
        return first, second, torch.autograd.grad(second.square().sum(), x)[0]

    torch.testing.assert_close(
        derivatives(lambda x: link_loss(x, SOURCES, TARGETS)),
        derivatives(lambda x: (x[SOURCES] * x[TARGETS]).sum(-1).sigmoid().sum()),
    )


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda x: torch.stack([grad(f)(example) for example in x]),
        lambda f: vmap(grad(f)),
        lambda f: torch.compile(vmap(grad(f)), backend="aot_eager", fullgraph=True),
    ],
    ids=["loop", "vmap", "compile"],
)
def test_plans_give_the_bits_of_their_indices(transform):
    plans, x = (sk.Plan(SOURCES, 4), sk.Plan(TARGETS, 4)), features(2, 4, 3)

    def loss(*indices):
        return lambda x: sk.gather_dot(x, x, *indices).square().sum()

    assert_same(transform(loss(*plans))(x), vmap(grad(loss(SOURCES, TARGETS)))(x))


def test_a_shared_table_is_not_repeated_for_each_example():
    # One copy of it would need terabytes.
    table = torch.ones(1, 2).expand(2**40, 2)
    scores = vmap(lambda index: sk.gather_dot(table, table, index, TARGETS))
    assert_same(scores(torch.stack([SOURCES, TARGETS])), torch.full((2, 5), 2.0))


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (SOURCES.float(), TypeError, "a_index.*float32"),
        (SOURCES[:, None], ValueError, r"a_index has shape \(5, 1\)"),
        (SOURCES[1:], ValueError, "b_index has 5 entries, but a_index has 4"),
    ],
)
def test_vmap_refuses_what_a_plain_call_does(index, error, message):
    x = features(4, 3)
    with pytest.raises(error, match=message):
        sk.gather_dot(x, x, index, TARGETS)
    with pytest.raises(error, match=message):
        vmap(lambda index: sk.gather_dot(x, x, index, TARGETS))(index[None])


def test_a_table_is_saved_only_for_the_other_ones_gradient():
    (leaf,) = with_grad([features(4, 3)])
    a, b = leaf * 1, torch.ones(4, 3, dtype=torch.float64)
    total = sk.gather_dot(a, b, SOURCES, TARGETS).sum()
    a.zero_()
    assert torch.autograd.grad(total, leaf)[0][:, 0].tolist() == [1, 1, 2, 1]


def test_a_traced_call_drops_an_entry_whose_other_row_is_infinite():
    def scores(x, index):
        return sk.gather_dot(x, x, index, index.flip(0), out_of_range="drop")

    inputs = torch.tensor([[torch.inf], [2.0]]), torch.tensor([0, 1, 5])
    assert torch.jit.trace(scores, inputs)(*inputs).tolist() == [0, 4, 0]
