"""Under `skatter.torch.enable`, each operator does what PyTorch's own does, and is repeatable."""

import math

import pytest
import torch
from overrides_calls import GATHERS, REDUCTIONS, SCATTERS, Draw, assert_alike
from torch.nn import functional

import skatter
import skatter.torch as sk
from skatter.torch._overrides._table import TABLE

pytestmark = [
    pytest.mark.skipif(torch.__version__ < "2.9", reason="enable() needs PyTorch 2.9"),
    pytest.mark.filterwarnings("ignore:.*(is in beta|The reduce argument|An output with one or)"),
]

SEEDS = range(150)
FAMILIES = [*SCATTERS, *GATHERS, *REDUCTIONS]


def name(family):
    return family.__name__


@pytest.mark.parametrize("family", FAMILIES, ids=name)
def test_values_gradients_strides_and_versions(family):
    expected = [family(Draw(seed)).observe() for seed in SEEDS]
    with sk.enable():
        for seed in SEEDS:
            call = family(Draw(seed))
            sk.report(reset=True)
            assert_alike(call.observe(), expected[seed], (seed, call))
            assert sk.report()[call.operator, "served"] > 0, (seed, call, sk.report())


def test_the_random_calls_reach_every_operator():
    drawn = {family(Draw(seed)).operator for family in FAMILIES for seed in SEEDS}
    assert drawn == {operator for row in TABLE for operator in row.operators}


def spoil_tensor(draw, x, others):
    """Something like `x` that PyTorch may or may not take in its place."""
    dtypes = [torch.uint8, torch.int16, torch.int32, torch.bool, torch.float64, torch.complex64]
    choices = [
        lambda: x.to(draw.choice([*dtypes, torch.uint16, torch.float8_e5m2])),
        lambda: x[None],
        lambda: x[..., None],
        lambda: x.flatten()[0],
        lambda: x.flatten(),
        lambda: x[:1],
        lambda: x[..., :1],
        lambda: x[:0],
        lambda: x[:1].expand(x.shape),
        lambda: torch.cat([x, x], -1),
        lambda: x + 20,
        lambda: x - 3,
        lambda: x.conj(),
        lambda: x._neg_view() if x.is_floating_point() else x,
        lambda: draw.choice(others),
    ]
    return draw.choice(choices)()


def spoil(draw, x, others):
    if isinstance(x, torch.Tensor):
        return spoil_tensor(draw, x, others)
    if isinstance(x, list):
        spoilt = [spoil(draw, each, others) if draw.random() < 0.6 else each for each in x]
        return draw.choice([spoilt, spoilt, [*x, None], x + x, [None] * len(x)])
    if isinstance(x, str):
        return draw.choice(["sum", "add", "mean", "max", "amax", "prod", "multiply", "assign"])
    return x if x is None or isinstance(x, bool) else draw.choice([-4, 3, 0, 1])


def outcome_of_spoilt(family, seed):
    """What a call gives or raises after one of its arguments is replaced, or None."""
    call = family(draw := Draw(seed))
    call.differentiable = False
    tensors = [x for x in call.args if isinstance(x, torch.Tensor)]
    slots = [(call.args, i) for i in range(len(call.args))]
    holder, key = draw.choice(slots + [(call.options, key) for key in call.options])
    try:
        holder[key] = spoil(draw, holder[key], tensors)
    except (RuntimeError, IndexError):
        return None
    try:
        seen = call.observe()
    except Exception as error:
        is_a_bug = "INTERNAL ASSERT FAILED" in str(error) and not sk.is_enabled()
        return None if is_a_bug else {"raises": (type(error), str(error))}
    # Elements that share memory are written in no particular order.
    return None if 0 in seen["strides"] else seen


@pytest.mark.filterwarnings("ignore:.*(Casting complex|index_put_ on expanded|dtype torch.uint8)")
@pytest.mark.parametrize("family", [*SCATTERS, *GATHERS], ids=name)
def test_odd_and_bad_arguments(family):
    seeds = range(2 * len(SEEDS))
    expected = {seed: outcome_of_spoilt(family, seed) for seed in seeds}
    expected = {seed: seen for seed, seen in expected.items() if seen is not None}
    assert 50 < sum("raises" in seen for seen in expected.values()) < len(expected) - 50
    with sk.enable():
        for seed in expected:
            assert_alike(outcome_of_spoilt(family, seed), expected[seed], seed)


def attempt(function):
    try:
        return {"result": function()}
    except Exception as error:
        return {"raises": (type(error), str(error))}


def assert_unchanged(function):
    """Returns the outcomes of the calls that `function` makes."""
    expected = attempt(function)
    with sk.enable():
        sk.report(reset=True)
        actual = attempt(function)
    assert actual.get("raises") == expected.get("raises")
    torch.testing.assert_close(
        actual.get("result"), expected.get("result"), rtol=0, atol=0, equal_nan=True
    )
    return {outcome for _, outcome in sk.report()}


NUMBERS = [True, 2, -1, 300, 2**40, 2.0, -1.7, 1 + 2**-11 + 2**-30, 1e6, 1e39, math.nan, 1j, 2 + 0j]
DTYPES = [torch.bool, torch.uint8, torch.int32, torch.half, torch.bfloat16, torch.float]


@pytest.mark.parametrize("dtype", [*DTYPES, torch.cfloat], ids=str)
def test_numbers_are_converted_by_pytorchs_rules(dtype):
    index, ones = torch.tensor([[1, 0]]), torch.ones(2, 2, dtype=dtype)
    calls = [
        lambda x: ones.scatter(0, index, x),
        lambda x: torch.zeros_like(ones).index_add(0, index[0], ones, alpha=x),
        lambda x: torch.segment_reduce(ones, "max", offsets=torch.tensor([0, 0, 2]), initial=x),
    ]
    for call in calls:
        for number in NUMBERS:
            assert_unchanged(lambda call=call, number=number: call(number))


@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amin", "amax"])
@pytest.mark.parametrize("include_self", [False, True])
def test_infinities_and_nan(reduce, include_self):
    special = torch.tensor([math.inf, -math.inf, math.nan, 0, 2])
    target, *updates = torch.cartesian_prod(special, special, special).T
    index, updates = torch.arange(len(target)).repeat(2), torch.cat(updates)
    assert assert_unchanged(
        lambda: target.scatter_reduce(0, index, updates, reduce, include_self=include_self)
    ) == {"served"}
    pairs, lengths = updates.view(2, -1).T.flatten(), torch.tensor([0] + [2] * len(target))
    initial = 0 if include_self else None
    assert assert_unchanged(
        lambda: torch.segment_reduce(pairs, reduce.lstrip("a"), lengths=lengths, initial=initial)
    ) == {"served"}


def bag_gradient(**options):
    table = torch.ones(3, 2, requires_grad=True)
    bags = functional.embedding_bag(torch.tensor([[0, 0, 0], [1, 2, 2]]), table, **options)
    return torch.autograd.grad(bags.sum(), table)[0]


def segments(reduce="sum", **options):
    options = {key: torch.tensor(x) if isinstance(x, list) else x for key, x in options.items()}
    return torch.segment_reduce(torch.arange(6.0).view(2, 3), reduce, **options)


def overlap_past_the_index():
    memory = torch.zeros(6)
    return memory[3:].scatter_add_(0, torch.tensor([0, 0]), memory)


ZERO = torch.tensor([0])
DECLINED = {
    "the dtype is torch.int64": lambda: ZERO.scatter_reduce(0, ZERO, ZERO - 3, "mean"),
    "the index is a mask": lambda: torch.ones(1).index_put((ZERO == 0,), torch.ones(1), True),
    "an assignment's indices broadcast": lambda: torch.eye(2).index_put(
        (ZERO, torch.arange(2)), torch.ones(2)
    ),
    "PyTorch gathers as fast along the last dimension": lambda: torch.eye(2).gather(1, ZERO[None]),
    "an index is out of range": lambda: torch.ones(2).index_select(0, ZERO - 1),
    "the result shares its storage with an input": overlap_past_the_index,
    "scale_grad_by_freq is set": lambda: bag_gradient(scale_grad_by_freq=True),
    "the lengths do not add up to the data's": lambda: segments(lengths=[1]),
    "a mean has an initial value other than 0": lambda: segments("mean", lengths=[2], initial=1),
    "the segments are not along the first dimension": lambda: segments(lengths=[[3], [3]], axis=1),
    "the segments are not given by lengths or offsets alone": segments,
    "reduce is 'logsumexp'": lambda: segments("logsumexp", lengths=[2]),
}


@pytest.mark.parametrize("reason", DECLINED)
def test_the_report_says_why_pytorch_computed_a_call(reason):
    assert reason in assert_unchanged(DECLINED[reason])


@pytest.mark.parametrize("indices", [1, 2])
def test_the_last_of_several_assignments_wins(indices):
    index, values = torch.arange(100_000) % 3, torch.arange(100_000.0)
    target = torch.zeros([3] * indices)
    with sk.enable():
        sk.report(reset=True)
        target[(index,) * indices] = values
    assert sk.report() == {("_index_put_impl_", "served"): 1}
    assert target[(torch.arange(3),) * indices].tolist() == [99_999, 99_997, 99_998]


def table_gradient(function, table, grad):
    table = table.detach().requires_grad_()
    return torch.autograd.grad(function(table), table, grad)[0]


# Ways to sum the rows of `values` into `zeros` at `ids`.
SUMS = {
    "index_add": lambda zeros, ids, values: zeros.index_add(0, ids, values),
    "scatter_add": lambda zeros, ids, values: zeros.scatter_add(
        0, ids[:, None].expand_as(values), values
    ),
    "scatter_reduce": lambda zeros, ids, values: zeros.scatter_reduce(
        0, ids[:, None].expand_as(values).contiguous(), values, "sum"
    ),
    "index_put": lambda zeros, ids, values: zeros.index_put((ids,), values, accumulate=True),
    "index_put by coordinates": lambda zeros, ids, values: zeros.index_put(
        (ids[:, None], torch.arange(zeros.shape[1])), values, accumulate=True
    ),
    "indexing": lambda zeros, ids, values: table_gradient(lambda x: x[ids], zeros, values),
    "index_select": lambda zeros, ids, values: table_gradient(
        lambda x: x.index_select(0, ids), zeros, values
    ),
    "segment_reduce": lambda zeros, ids, values: torch.segment_reduce(
        values[ids.argsort(stable=True)], "sum", lengths=ids.bincount(minlength=len(zeros))
    ),
    "embedding": lambda zeros, ids, values: table_gradient(
        lambda x: functional.embedding(ids, x), zeros, values
    ),
    "embedding_bag": lambda zeros, ids, values: table_gradient(
        lambda x: functional.embedding_bag(ids[:, None], x, mode="sum"), zeros, values
    ),
}
STARTS_FROM_ZEROS = [*SUMS][:7]


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("way", SUMS)
@pytest.mark.parametrize("entries", [3, 700, 60_000])
def test_sums_have_skatters_bits_at_any_size_on_any_number_of_threads(way, entries, set_threads):
    generator = torch.Generator().manual_seed(0)
    zeros, values = torch.zeros(50, 16), torch.randn(entries, 16, generator=generator)
    ids = (torch.rand(entries, generator=generator) ** 8 * 50).long()
    if way in STARTS_FROM_ZEROS:
        expected = skatter.scatter(zeros, ids, values, reduce="sum")
    else:
        expected = skatter.segment_reduce(values, ids, num_segments=50)
    if entries > 256:
        assert not torch.equal(SUMS[way](zeros, ids, values), expected)
    with sk.enable():
        for threads in (1, 2, 5):
            set_threads(threads)
            assert torch.equal(SUMS[way](zeros, ids, values), expected)
