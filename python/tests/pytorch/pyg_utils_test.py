"""PyG's scatter, segment, softmax and pooling keep PyG's rules on skatter's kernels."""

import math

import pytest
import torch
from pyg_compare import EDGES, NODES, WIDTH, compare, graph, values
from torch_geometric import Index, nn
from torch_geometric.utils import scatter, segment, softmax

import skatter.pyg
import skatter.torch as sk

POINTERS = torch.tensor([0, 5, 5, 6, EDGES])


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    """The names of skatter's calls that have returned."""
    torch.manual_seed(0)
    names = set()

    def watch(name, function):
        def call(*args, **kwargs):
            result = function(*args, **kwargs)
            names.add(name)
            return result

        monkeypatch.setattr(sk, name, call)

    watch("segment_reduce", sk.segment_reduce)
    watch("segment_softmax", sk.segment_softmax)
    return names


def with_ties(*shape):
    choices = torch.tensor([-1.0, -0.0, 0.0, 2.0]).double()
    return choices[torch.randint(4, shape)].requires_grad_()


@pytest.mark.parametrize("reduce", ["sum", "add", "mean", "min", "amax", "mul"])
@pytest.mark.parametrize(
    ("shape", "dim", "size"),
    [((EDGES,), 0, NODES), ((EDGES, WIDTH), 0, None), ((2, EDGES, WIDTH), -2, NODES)],
)
def test_scatter(kernels, shape, dim, size, reduce):
    x, index = with_ties(*shape), graph()[1]
    compare(lambda: scatter(x, index, dim, size, reduce), [x])
    assert kernels == (set() if reduce == "mul" else {"segment_reduce"})


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_scatter_of_integers_and_of_nothing(reduce):
    index = graph()[1]
    compare(lambda: scatter(torch.arange(EDGES), index, reduce=reduce))
    x = values(0, WIDTH)
    compare(lambda: scatter(x, index[:0], dim_size=3, reduce=reduce), [x])


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_segment(kernels, reduce):
    x = with_ties(EDGES, WIDTH)
    compare(lambda: segment(x, POINTERS, reduce), [x])
    assert kernels == ({"segment_reduce"} if reduce in ("sum", "mean") else set())
    kernels.clear()
    x = x.detach().index_fill(0, torch.tensor([5]), math.inf)
    compare(lambda: segment(x, POINTERS, reduce))
    assert kernels == {"segment_reduce"}


@pytest.mark.parametrize(
    "call",
    [
        lambda x, index: softmax(x, index),
        lambda x, index: softmax(x[:, 0], Index(index), num_nodes=NODES),
        lambda x, index: softmax(x.T, index, dim=-1).contiguous(),
        lambda x, index: softmax(x, None, POINTERS),
        lambda x, index: softmax(x, index).mul_(2),
    ],
    ids=["index", "scalars", "last_axis", "pointers", "changed_in_place"],
)
def test_softmax(kernels, call):
    x, index = values(EDGES, 2), graph()[1]
    compare(lambda: call(x, index), [x])
    assert kernels == {"segment_softmax"}


@pytest.mark.parametrize("special", [-math.inf, math.inf, math.nan])
def test_softmax_of_scores_that_are_not_finite(special):
    x = torch.randn(EDGES).index_fill(0, torch.tensor([0, 5]), special)
    index = torch.repeat_interleave(POINTERS.diff())
    compare(lambda: (softmax(x, index), softmax(x, None, POINTERS)))


@pytest.mark.parametrize("pool", [nn.global_add_pool, nn.global_mean_pool, nn.global_max_pool])
def test_global_pooling(kernels, pool):
    x, batch = with_ties(EDGES, WIDTH), torch.repeat_interleave(POINTERS.diff())
    compare(lambda: pool(x, batch), [x])
    assert kernels == {"segment_reduce"}


def layer(index):
    return nn.SimpleConv()(torch.ones(3, 2), torch.tensor(index))


@pytest.mark.parametrize(
    "call",
    [
        lambda: scatter(torch.ones(2), torch.tensor([0, 3]), dim_size=3),
        lambda: scatter(torch.ones(2, 2), torch.tensor([0, -1]), reduce="max"),
        lambda: scatter(torch.ones(2), torch.tensor([0, 1, 1])),
        lambda: scatter(torch.ones(2), torch.tensor([0.0, 1.0])),
        lambda: scatter(torch.ones(2), torch.tensor([[0, 1]])),
        lambda: scatter(torch.ones(2), torch.tensor([0, 1]), dim=1),
        lambda: scatter(torch.ones(2), torch.tensor([0, 1]), reduce="logsumexp"),
        lambda: scatter(torch.ones(2)),
        lambda: softmax(torch.ones(2)),
        lambda: softmax(torch.ones(2), torch.tensor([0, 3]), num_nodes=2),
        lambda: segment(torch.ones(1, 2), torch.tensor([[0, 2]])),
        lambda: nn.SumAggregation()(torch.ones(2, 2), torch.tensor([0, 3]), dim_size=2),
        lambda: layer([[0, 3], [0, 1]]),
        lambda: layer([[0, -1], [0, 1]]),
        lambda: layer([[0, 1], [0, 3]]),
        lambda: layer([[0, 1], [0, -1]]),
    ],
)
def test_bad_input_raises_what_it_does_in_pyg(call):
    with pytest.raises((IndexError, RuntimeError, TypeError, ValueError, ImportError)) as expected:
        call()
    with skatter.pyg.enable(), pytest.raises(expected.type) as actual:
        call()
    assert (actual.type, str(actual.value)) == (expected.type, str(expected.value))
