"""Nothing that stands between PyTorch and skatter would make the host wait for a GPU.

These run on CPU tensors, so they look at what is asked for: the `check` of each call, and any read
of a tensor's values by Python. python/tests/cuda_waiting_test.py shows which calls then wait.
"""

import math
import sys

import pytest
import torch
from calls import with_grad

import skatter
import skatter.torch as sk
from skatter.torch import scatter_compat as ts

X = torch.arange(12.0).view(6, 2)
INDEX = torch.tensor([0, 0, 1, 3, 3, 3])
OFFSETS = torch.tensor([0, 2, 3, 3, 6])

needs_enable = pytest.mark.skipif(torch.__version__ < "2.9", reason="enable() needs PyTorch 2.9")


@pytest.fixture
def waiting(monkeypatch):
    """For each of skatter's calls, whether it would wait on a GPU."""
    calls = []

    def watch(name, function):
        def call(*args, **keywords):
            given = (*args, *keywords.values())
            has_index = any(isinstance(x, torch.Tensor) and x.dtype == torch.int64 for x in given)
            calls.append(has_index and keywords.get("check", True) != "deferred")
            return function(*args, **keywords)

        monkeypatch.setattr(skatter, name, call)

    for name in skatter.__all__:
        if name.startswith(("gather", "scatter", "segment", "sparse")):
            watch(name, getattr(skatter, name))
    return calls


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_the_backward_pass_of_a_checked_call(waiting, compiled):
    def layer(x, index):
        shares = sk.segment_softmax(sk.gather(x, index), index, num_segments=4)
        return sk.scatter(x, index, shares, reduce="max") + sk.segment_reduce(
            x, index, num_segments=6
        )

    (x,) = with_grad([X])
    result = (torch.compile(layer, backend="aot_eager") if compiled else layer)(x, INDEX)
    assert waiting[-4:] == [True] * 4
    waiting.clear()
    result.sum().backward()
    assert waiting == [False] * 4


def test_a_backward_pass_that_infers_the_segments_still_waits(waiting):
    (x,) = with_grad([X])
    result = sk.segment_reduce(sk.segment_softmax(x, INDEX), INDEX)
    waiting.clear()
    result.sum().backward()
    assert waiting == [False, True]


def test_check_is_validated_on_each_path():
    compiled = torch.compile(sk.gather, backend="aot_eager")
    for gather in (skatter.gather, sk.gather, compiled, torch.vmap(sk.gather, (1, None), 1)):
        assert gather(X, INDEX, check="deferred").equal(X[INDEX])
        with pytest.raises(IndexError):
            gather(X, INDEX + 3, check="deferred")
        with pytest.raises(TypeError, match="check must be True, False or 'deferred'"):
            gather(X, INDEX, check="later")


@pytest.mark.parametrize(
    "call",
    [
        *(
            lambda x, f=f: f(x, INDEX, 0, dim_size=4)
            for f in (ts.scatter_mean, ts.scatter_softmax, ts.scatter_std)
        ),
        lambda x: ts.scatter_max(x, INDEX[:, None].expand(6, 2).contiguous(), 0, dim_size=4)[0],
        lambda x: ts.segment_csr(x, OFFSETS, reduce="max"),
        lambda x: ts.gather_coo(x, INDEX),
    ],
)
def test_scatter_compat(waiting, call):
    call(*with_grad([X])).sum().backward()
    assert set(waiting) == {False}


@needs_enable
def test_pytorchs_operators(waiting):
    with sk.enable():
        (x,) = with_grad([X])
        rows = torch.nn.functional.embedding(INDEX, x)
        rows.index_put((INDEX,), X, accumulate=True).index_add(0, INDEX, X).sum().backward()
    assert set(waiting) == {False}


def fail_later(*arguments, **keywords):
    error = IndexError("an earlier call failed")
    error.is_deferred = True
    raise error


@needs_enable
def test_a_deferred_fault_is_not_taken_for_a_refusal(monkeypatch):
    from torch_geometric.utils import scatter

    import skatter.pyg

    monkeypatch.setattr(skatter, "scatter", fail_later)
    monkeypatch.setattr(skatter, "segment_reduce", fail_later)
    with skatter.pyg.enable():
        for call in (lambda: X.index_add(0, INDEX, X), lambda: scatter(X, INDEX)):
            with pytest.raises(IndexError, match="an earlier call"):
                call()


@pytest.fixture
def as_on_a_gpu(monkeypatch, waiting):
    """Takes a GPU's ways through skatter.pyg, and fails if that reads a tensor or would wait."""
    from skatter.pyg import _layer_call, _serve

    def forbid(name, method):
        def call(*args):
            assert not sys._getframe(1).f_globals["__name__"].startswith("skatter"), name
            return method(*args)

        monkeypatch.setattr(torch.Tensor, name, call)

    for module in (_layer_call, _serve):
        monkeypatch.setattr(module, "can_look_at", lambda x: False)
    for name in ("__bool__", "__int__", "__float__", "__index__", "item", "tolist", "equal"):
        forbid(name, getattr(torch.Tensor, name))
    build = sk.Plan.__init__
    monkeypatch.setattr(
        sk.Plan, "__init__", lambda *a, check=True: build(*a) or waiting.append(check != "deferred")
    )
    yield
    assert set(waiting) == {False}


@needs_enable
@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GCNConv", {}),
        ("GATConv", {"heads": 2}),
        ("TransformerConv", {}),
        ("SAGEConv", {"aggr": "max"}),
        ("GCNConv", {"aggr": "min"}),
    ],
)
def test_a_pyg_layer(name, options):
    from pyg_compare import NODES, WIDTH, compare, graph, values
    from torch_geometric import nn

    torch.manual_seed(0)
    layer, x, edges = (
        getattr(nn, name)(WIDTH, WIDTH, **options).double(),
        values(NODES, WIDTH),
        graph(),
    )
    outcomes = compare(lambda: layer(x.relu(), edges), [x, *layer.parameters()])
    assert ("fused" in outcomes) == (options.get("aggr") != "min")
    edges[1] = edges[1].flip(0)
    with torch.inference_mode():
        compare(lambda: layer(x, edges.clone()))


@needs_enable
@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize("special", [0.0, -0.0, math.inf, -math.inf, math.nan])
def test_pygs_rules_for_special_values(special):
    from pyg_compare import compare
    from torch_geometric.utils import scatter, softmax

    (x,) = with_grad([(X - 7).double().index_fill(0, torch.tensor([0, 2]), special)])
    compare(lambda: scatter(x, INDEX, 0, 4, "max"), [x])
    compare(lambda: softmax(x, INDEX, num_nodes=4), [x])
    compare(lambda: softmax(x, None, OFFSETS).detach())
