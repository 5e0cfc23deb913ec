"""skatter.torch, scatter_compat and enable() give on CUDA tensors what they give on the CPU's.

Each test also runs with the CPU as its device, which checks the test where there is no GPU.
"""

import pytest
import torch
from calls import CALLS, assert_same, with_grad
from overrides_calls import REDUCTIONS, SCATTERS, Draw, assert_alike
from torch.utils._pytree import tree_leaves, tree_map

import skatter.torch as sk
from skatter.torch import scatter_compat as ts

# The functions of scatter_compat that take exp or log from PyTorch, whose last bits differ between
# devices.
INEXACT = ("softmax", "logsumexp", "std")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return request.param


def to(device, tensors):
    return tree_map(lambda x: x.to(device, copy=True), tensors)


def assert_matches(device, actual, expected, *, exact):
    assert {x.device.type for x in tree_leaves(actual)} == {device}
    if exact:
        assert_same(to("cpu", actual), expected)
    else:
        torch.testing.assert_close(to("cpu", actual), expected, equal_nan=True)


def is_exact(name):
    return not any(word in name for word in INEXACT)


def result_is_complex(result):
    """A complex product's gradient is put together from PyTorch's own operators."""
    return tree_leaves(result)[0].is_complex()


def ramp(like):
    """Distinct weights, so that a gradient in the wrong place shows."""
    return torch.linspace(1, 2, like.numel(), dtype=torch.float64).to(like).view(like.shape)


def gradients(result, variables):
    return torch.autograd.grad(result, variables, ramp(result))


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_results_and_derivatives(device, call):
    def run(variables, indices):
        result = call(*variables, *indices)
        leaves = with_grad(variables)
        backward = gradients(call.finite(*leaves, *indices), leaves)
        _, forward = torch.func.jvp(
            lambda *x: call.finite(*x, *indices), tuple(variables), tuple(map(ramp, variables))
        )
        return result, (backward, forward)

    inputs = call.draw()
    (result, derivatives), expected = run(*to(device, inputs)), run(*inputs)
    assert_matches(device, result, expected[0], exact=True)
    assert_matches(device, derivatives[0], expected[1][0], exact=not result_is_complex(result))
    assert_matches(device, derivatives[1], expected[1][1], exact=False)


@pytest.mark.parametrize("call", CALLS[::3], ids=str)
def test_vmap_over_every_tensor(device, call):
    examples = [tree_leaves(call.draw(seed)) for seed in range(3)]
    batches = [torch.stack(tensors) for tensors in zip(*examples, strict=True)]
    expected = torch.stack([call.first(*example) for example in examples])
    assert_matches(device, torch.vmap(call.first)(*to(device, batches)), expected, exact=False)


def attend(features, scores, sources, targets):
    weights = sk.segment_softmax(scores, targets, num_segments=40)
    return sk.segment_reduce(features, targets, num_segments=40, rows=sources, weights=weights)


def graph():
    generator = torch.Generator().manual_seed(0)
    features, scores = (torch.randn(shape, generator=generator) for shape in [(40, 8), (3000,)])
    sources, targets = torch.randint(40, (2, 3000), generator=generator)
    return features, scores, sources, targets


@pytest.mark.parametrize("planned", [False, True], ids=["ids", "plans"])
@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_a_layer_of_attention(device, compiled, planned):
    def train(layer, features, scores, *indices):
        leaves = with_grad([features, scores])
        result = layer(*leaves, *(sk.Plan(x, 40) if planned else x for x in indices))
        return result.detach(), gradients(result, leaves)

    layer = torch.compile(attend, backend="aot_eager", fullgraph=True) if compiled else attend
    assert_matches(device, train(layer, *to(device, graph())), train(attend, *graph()), exact=False)


def test_autocast_widens_mixed_values(device):
    target, updates = torch.ones(3, device=device), torch.ones(2, device=device).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        result = sk.scatter(target, torch.tensor([2, 2], device=device), updates, reduce="sum")
    assert_matches(device, result, torch.tensor([1.0, 1, 3]), exact=True)


def test_a_scatter_in_place_is_differentiable(device):
    updates = torch.tensor([1.0, 2], device=device, requires_grad=True)
    table = torch.zeros(3, device=device)
    assert sk.scatter(table, torch.tensor([2, 0], device=device), updates, out=table) is table
    assert_matches(device, table.detach(), torch.tensor([2.0, 0, 1]), exact=True)
    assert_matches(device, gradients(table, updates), (torch.tensor([2.0, 1]),), exact=True)


def test_a_bad_index_raises_and_writes_nothing(device):
    table = torch.zeros(3, device=device)
    with pytest.raises(IndexError, match=r"index\[1\] is 3"):
        sk.scatter(table, torch.tensor([0, 3], device=device), 1, out=table)
    assert table.tolist() == [0, 0, 0]


def test_unique(device):
    data = torch.tensor([3, 1, 3, 2], device=device)
    expected = tuple(map(torch.tensor, [[1, 2, 3], [2, 0, 2, 1], [1, 1, 2]]))
    found = sk.unique(data, return_inverse=True, return_counts=True)
    assert_matches(device, tuple(x for x in found if x is not None), expected, exact=True)


# Group 2 is empty, and so is the last.
INDEX = torch.tensor([3, 0, 1, 0, 3, 1])
INDICES = {
    "one axis": INDEX,
    "every axis": torch.stack([INDEX, INDEX.flip(0)])[:, :, None].expand(2, 6, 3).contiguous(),
}
SORTED = torch.stack([INDEX.sort().values, torch.tensor([0, 1, 1, 1, 3, 3])])
OFFSETS = torch.tensor([[0, 2, 4, 4, 6, 6], [0, 1, 4, 4, 6, 6]])
FOLDS = ["sum", "mean", "min", "max"]

# A function of scatter_compat, the shape of `src`, its index, and its keywords.
COMPAT_CALLS = [
    *(
        pytest.param(f"scatter_{x}", (2, 6, 3), index, {"dim": 1, "dim_size": 5}, id=f"{x}, {form}")
        for x in [*FOLDS, "mul", "softmax", "log_softmax", "logsumexp", "std"]
        for form, index in INDICES.items()
    ),
    *((f"segment_{x}_coo", (2, 6, 3), SORTED, {}) for x in FOLDS),
    *((f"segment_{x}_csr", (2, 6, 3), OFFSETS, {}) for x in FOLDS),
    ("scatter", (6,), INDEX, {"reduce": "mean"}),
    ("gather_coo", (2, 4, 3), SORTED, {}),
    ("gather_csr", (2, 5, 3), OFFSETS, {}),
]


@pytest.mark.parametrize(("name", "shape", "index", "options"), COMPAT_CALLS)
def test_scatter_compat(device, name, shape, index, options):
    def run(src, index):
        (src,) = with_grad([src])
        result = tree_leaves(getattr(ts, name)(src, index, **options))
        return [x.detach() for x in result], gradients(result[0], src)

    inputs = torch.randn(shape, generator=torch.Generator().manual_seed(0)), index
    (result, gradient), expected = run(*to(device, inputs)), run(*inputs)
    assert_matches(device, result, expected[0], exact=is_exact(name))
    assert_matches(device, gradient, expected[1], exact=False)


@pytest.mark.parametrize(("name", "expected"), [("sum", [3.0, 11]), ("max", [2.0, 5])])
def test_scatter_compat_reduces_into_out(device, name, expected):
    src, index, out = to(device, [torch.tensor(x) for x in ([1.0, 2, 4], [0, 1, 1], [2.0, 5])])
    getattr(ts, f"scatter_{name}")(src, index, out=out)
    assert_matches(device, out, torch.tensor(expected), exact=True)


needs_enable = pytest.mark.skipif(torch.__version__ < "2.9", reason="enable() needs PyTorch 2.9")


@needs_enable
@pytest.mark.filterwarnings("ignore:.*(is in beta|The reduce argument)")
@pytest.mark.parametrize("family", [*SCATTERS, *REDUCTIONS], ids=lambda family: family.__name__)
def test_pytorchs_operators_under_enable(device, family):
    with sk.enable():
        for seed in range(20):
            expected, call = family(Draw(seed)).observe(), family(Draw(seed, device))
            sk.report(reset=True)
            assert_alike(call.observe(), expected, (seed, call))
            assert sk.report()[call.operator, "served"] > 0, (seed, call, sk.report())


def sum_in_three_ways(features, scores, sources, targets):
    messages = features[sources] * scores[:, None]
    return (
        features.index_add(0, targets, messages),
        features.scatter_add(0, targets[:, None].expand_as(messages), messages),
        features.index_put((targets,), messages, accumulate=True),
    )


@needs_enable
def test_sums_under_enable_have_the_cpus_bits(device):
    with sk.enable():
        actual, expected = sum_in_three_ways(*to(device, graph())), sum_in_three_ways(*graph())
    assert_matches(device, actual, expected, exact=True)


@needs_enable
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_cuda_graph_captures_operators_under_enable(device):
    inputs, captured = to(device, graph()), torch.cuda.CUDAGraph()
    with sk.enable():
        sum_in_three_ways(*inputs)  # Loads the kernels.
        sk.report(reset=True)
        with torch.cuda.graph(captured):
            results = sum_in_three_ways(*inputs)
        assert {outcome for _, outcome in sk.report()} == {"served"}
        inputs[3].copy_(inputs[3].flip(0))
        captured.replay()
        assert_matches(device, results, sum_in_three_ways(*to("cpu", inputs)), exact=True)


@needs_enable
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_bad_index_under_enable_is_a_deferred_fault(device):
    ones, index = to(device, [torch.ones(2), torch.tensor([0, 2])])
    with sk.enable():
        assert ones.index_add(0, index, ones).tolist() == [0, 0]
        with pytest.raises(IndexError, match=r"an earlier call .* index\[1\] is 2"):
            ones.index_add(0, index // 2, ones)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_cuda_graph_captures_a_step_with_plans(device):
    features, scores, *indices = to(device, graph())
    leaves, plans = with_grad([features, scores]), [sk.Plan(x, 40) for x in indices]
    upstream, captured = ramp(features), torch.cuda.CUDAGraph()

    def step():
        return torch.autograd.grad(attend(*leaves, *plans), leaves, upstream)

    expected = step()
    with torch.cuda.graph(captured):
        results = step()
    captured.replay()
    assert_matches(device, results, to("cpu", expected), exact=True)
