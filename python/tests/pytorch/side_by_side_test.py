"""scatter_compat beside the real torch_scatter, and the differences that are meant."""

import inspect
import itertools
from importlib import import_module
from operator import attrgetter

import pytest
import torch
import torch_scatter
from compat_calls import manual_rows, run_cell

import skatter.torch as sk
from skatter.torch import scatter_compat

REDUCTIONS = ["sum", "add", "mean", "min", "max"]
COMPOSITES = ["scatter_softmax", "scatter_log_softmax", "scatter_logsumexp", "scatter_std"]
DTYPES = [torch.float64, torch.int32]
SRC = (3, 7, 2)
GROUPS = 5


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def values(shape, dtype):
    """Few values, so that there are ties, and no zeros."""
    return (torch.randint(1, 4, shape) * (torch.randint(2, shape) * 2 - 1)).to(dtype)


def outcome(function, name, src, index, out, keywords):
    src = src.clone().requires_grad_(src.is_floating_point())
    out = None if out is None else out.clone()
    result = function(src, index, **keywords, **({} if out is None else {"out": out}))
    first = result[0] if isinstance(result, tuple) else result
    gradient = None
    # torch_scatter overwrites what some of its own gradients need.
    if src.requires_grad and src.numel() > 0 and (out is None or name != "scatter_logsumexp"):
        upstream = torch.linspace(1, 2, first.numel(), dtype=first.dtype).view(first.shape)
        (gradient,) = torch.autograd.grad(first, src, upstream)
    return result, gradient, out, first is out


def compare(name, src, index, out=None, **keywords):
    expected = outcome(getattr(torch_scatter, name), name, src, index, out, keywords)
    if name == "scatter_std":
        expected[1].nan_to_num_(0)  # This is the difference in a group of one.
    ours = getattr(scatter_compat, name)
    for function in [ours, torch.jit.script(ours)]:
        actual = outcome(function, name, src, index, out, keywords)
        torch.testing.assert_close(actual, expected, equal_nan=True)


def test_names_and_signatures():
    names = set(torch_scatter.__all__) - {"torch_scatter", "__version__"}
    assert set(scatter_compat.__all__) == names | {"__version__", "composite", "utils"}
    assert scatter_compat.__version__ == torch_scatter.__version__
    for name in [*names, "utils.broadcast"]:
        ours, theirs = (
            [
                (x.name, x.kind, x.default)
                for x in inspect.signature(attrgetter(name)(module)).parameters.values()
            ]
            for module in (scatter_compat, torch_scatter)
        )
        assert ours == theirs, name


@pytest.mark.parametrize(
    "path",
    [
        *["scatter", "segment_coo", "segment_csr", "utils", "composite"],
        *["composite.logsumexp", "composite.softmax", "composite.std"],
    ],
)
def test_each_module_has_the_functions_of_its_namesake(path):
    ours, theirs = (import_module(f"{x.__name__}.{path}") for x in (scatter_compat, torch_scatter))
    functions = inspect.getmembers(theirs, inspect.isfunction)
    defined = {name for name, x in functions if x.__module__.startswith(theirs.__name__)}
    assert defined
    assert defined <= set(vars(ours))


LAYOUTS = [
    (0, (3,)),
    (1, (7,)),
    (-1, (2,)),
    (1, (3, 7)),
    (0, (3, 7)),
    (1, (1, 7, 2)),
    (1, (3, 1)),
    (2, (3, 1, 2)),
    (-2, SRC),
    (0, SRC),
]


def like_result(dim, dtype):
    shape = list(SRC)
    shape[dim] = GROUPS + 1
    return values(shape, dtype)


@pytest.mark.parametrize(("dim", "shape"), LAYOUTS, ids=str)
@pytest.mark.parametrize("reduce", [*REDUCTIONS, "mul"])
def test_scatter(reduce, dim, shape):
    if reduce == "mean" and len(shape) > 1 and shape[dim] == 1:
        pytest.skip("torch_scatter counts an index that is broadcast along dim only once")
    for dtype in DTYPES:
        src, index = values(SRC, dtype), torch.randint(GROUPS, shape)
        compare(f"scatter_{reduce}", src, index, dim=dim)
        compare(f"scatter_{reduce}", src, index, like_result(dim, dtype), dim=dim)
        compare("scatter", src, index, dim=dim, dim_size=GROUPS + 2, reduce=reduce)


@pytest.mark.parametrize(("dim", "shape"), [x for x in LAYOUTS if x[1] != (3, 1)], ids=str)
@pytest.mark.parametrize("name", COMPOSITES)
def test_composites(name, dim, shape):
    src, index = torch.randn(SRC, dtype=torch.float64), torch.randint(2, shape)
    compare(name, src, index, dim=dim)
    compare(name, src, index, dim=dim, dim_size=GROUPS)
    out = like_result(dim, torch.float64).abs()
    if name == "scatter_logsumexp":
        compare(name, src, index * 0, out.narrow(dim, 0, 1), dim=dim)
    if name == "scatter_std":
        compare(name, src, index, out, dim=dim)
        compare(name, src, index, dim=dim, unbiased=False)


@pytest.mark.parametrize("lead", [(), (1,), (3,), (3, 7)], ids=str)
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_segments(reduce, lead):
    dim = len(lead)
    index = torch.randint(GROUPS, (*lead, SRC[dim])).sort().values
    indptr = torch.randint(SRC[dim] + 1, (*lead, GROUPS + 2)).sort().values
    index[..., 0], indptr[..., 0], indptr[..., -1] = 0, 0, SRC[dim]
    for dtype, (form, groups) in itertools.product(DTYPES, [("coo", index), ("csr", indptr)]):
        src = values(SRC, dtype)
        if lead == (1,) and dtype.is_floating_point:
            continue  # torch_scatter has no gradient for these.
        compare(f"segment_{reduce}_{form}", src, groups)
        compare(f"segment_{form}", src, groups, reduce=reduce)
        # Where `out` wins, torch_scatter's arg is left over from another segment.
        has_gradient = reduce not in ("min", "max") or form == "csr"
        src = src if has_gradient else src.int()
        compare(f"segment_{form}", src, groups, like_result(dim, src.dtype), reduce=reduce)
    compare(f"segment_{reduce}_coo", src, index, dim_size=GROUPS + 2)


@pytest.mark.parametrize("lead", [(), (3,), (3, 7)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_gathers(lead, dtype):
    dim = len(lead)
    src, shape = values(SRC, dtype), (*lead, 9, *SRC[dim + 1 :])
    index = torch.randint(SRC[dim], (*lead, 9)).sort().values
    indptr = torch.randint(10, (*lead, SRC[dim] + 1)).sort().values
    compare("gather_csr", src, indptr, values(shape, dtype))
    indptr[..., 0], indptr[..., -1] = 0, 9
    compare("gather_csr", src, indptr)
    compare("gather_coo", src, index)
    compare("gather_coo", src, index, values(shape, dtype))


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_no_entries(reduce):
    src, index = torch.empty(0, 2), torch.empty(0, dtype=torch.int64)
    for dim_size in [None, 3]:
        compare("scatter", src, index, dim=0, dim_size=dim_size, reduce=reduce)
        compare("segment_coo", src, index, dim_size=dim_size, reduce=reduce)
    compare("segment_csr", src, torch.zeros(3, dtype=torch.int64), reduce=reduce)


# ---- The tables of the manual -------------------------------------------------------------------

NAN, INF = torch.nan, torch.inf
T = torch.tensor
PAIR = T([0, 0])
ANYTHING = object()


def gradient(function, values):
    src = T(values, requires_grad=True)
    return torch.autograd.grad(function(src).sum(), src)[0]


def raised(function):
    try:
        function()
    except (IndexError, ValueError) as error:
        return type(error).__name__


def gradient_of_out(module):
    def function(out):
        return module.scatter_mul(T([3.0], requires_grad=True), T([0]), out=out * 1) + out * 0

    return gradient(function, [2.0])


def full(count, value, dtype):
    return torch.full([count], value, dtype=dtype), torch.zeros(count, dtype=torch.int64)


# For each case: a call, what torch_scatter gives, and what scatter_compat gives.
DIFFERENCES = {
    "The last bits of a float sum": [
        (lambda m: m.scatter_sum(T([2.0**24] + [1] * 511), T([0] * 512)) - 2**24, [0.0], [256.0])
    ],
    "An index out of range, or offsets that decrease": [
        # torch_scatter reads or writes the wrong row, which is still inside these tensors.
        (
            lambda m: raised(lambda: m.scatter_max(torch.ones(2, 1), T([[1], [0]]), dim_size=1)),
            None,
            "IndexError",
        ),
        (lambda m: raised(lambda: m.segment_csr(torch.ones(3), T([0, 2, 1]))), None, "ValueError"),
    ],
    "A NaN in min, max or logsumexp": [
        (lambda m: m.scatter_max(T([NAN, 1]), PAIR)[0], [1.0], [NAN]),
        (lambda m: m.scatter_logsumexp(T([NAN, 2]), PAIR), [2.0], [NAN]),
    ],
    "A max of only -inf, or of only the dtype's lowest value; min likewise": [
        (lambda m: m.scatter_max(T([-INF, -INF]), PAIR), [[0.0], [2]], [[-INF], [0]]),
        (lambda m: m.scatter_max(*full(2, 0, torch.uint8)), [[0], [2]], [[0], [0]]),
        (lambda m: m.scatter_min(*full(2, 255, torch.uint8)), [[0], [2]], [[255], [0]]),
    ],
    "A max of -0 and +0": [
        (lambda m: m.scatter_max(T([-0.0, 0.0]), PAIR), [[-0.0], [0]], [[0.0], [1]]),
        (
            lambda m: m.scatter_min(T([[0.0, -0.0]] * 2), PAIR.repeat(2, 1)),
            [[[0.0]] * 2, [[0]] * 2],
            [[[-0.0]] * 2, [[1]] * 2],
        ),
    ],
    "A softmax of only -inf": [
        (lambda m: m.scatter_softmax(T([-INF, -INF]), PAIR), [NAN, NAN], [0.0, 0.0])
    ],
    "A logsumexp of only -inf": [
        (lambda m: m.scatter_logsumexp(T([-INF]), T([1])), [0.0, 0.0], [0.0, -INF])
    ],
    "`scatter_logsumexp` with `out`, in an empty group": [
        (
            lambda m: m.scatter_logsumexp(T([0.0]), T([0]), out=T([1, 1, -INF]))[1:],
            [0.0, 0.0],
            [1.0, -INF],
        )
    ],
    "`eps`": [(lambda m: m.scatter_log_softmax(T([1.0]), T([0]), eps=1.0) < 0, [True], [False])],
    "A mean of narrow integers, such as a uint8 mask, or of 16-bit floats": [
        (lambda m: m.scatter_mean(*full(256, 1, torch.uint8)), [0], [1]),
        (lambda m: m.scatter_mean(*full(2, 60000, torch.float16)), [INF], [60000.0]),
    ],
    "`scatter_std` of very large or small values": [
        (lambda m: m.scatter_std(T([-300, 300]).half(), PAIR), [INF], [424.25]),
        (lambda m: m.scatter_std(T([-1e-30, 1e-30]), PAIR) > 0, [False], [True]),
    ],
    "The gradient of `scatter_std` in a group of one, or of equal values": [
        (
            lambda m: gradient(lambda x: m.scatter_std(x, T([0, 1, 1])), [1.0, 2, 2]),
            [NAN] * 3,
            [0.0] * 3,
        )
    ],
    "The gradient of a zero factor in `scatter_mul`": [
        (lambda m: gradient(lambda x: m.scatter_mul(x, PAIR), [0.0, 3]), [0.0, 0.0], [3.0, 0.0])
    ],
    "`scatter_mean` and `scatter_std` with an index that is broadcast along `dim`": [
        (lambda m: m.scatter_mean(torch.ones(1, 2), T([[0]]), 1), [[2.0]], [[1.0]]),
        (lambda m: m.scatter_std(torch.ones(1, 2), T([[0]]), 1) > 0, [[True]], [[False]]),
    ],
    "`_coo` with `out`, where the first index is not 0": [
        (lambda m: m.segment_coo(T([1.0]), T([1]), T([5.0, 7])), [5.0, 6.0], [5.0, 8.0])
    ],
    "The arg of a `_coo` min or max that `out` wins": [
        (lambda m: m.segment_max_coo(T([1, 1]), T([0, 1]), T([0, 9]))[1], [0, 0], [0, 2])
    ],
    "An unsorted `_coo` index": [
        (lambda m: m.segment_coo(T([1, 2, 4]), T([1, 0, 0])), ANYTHING, [6, 1])
    ],
    "`gather_csr`, for an entry in no segment": [
        (lambda m: m.gather_csr(T([5]), T([1, 2])), ANYTHING, [0, 5])
    ],
    "A `src` with no elements": [
        (lambda m: list(m.scatter_sum(torch.ones(2, 0), PAIR, 0).shape), [0, 0], [1, 0]),
        (lambda m: m.scatter_mul(T([]), PAIR[:0], dim_size=1), [0.0], [1.0]),
        (lambda m: m.segment_csr(T([]), PAIR, T([7.0])), [7.0], [0.0]),
    ],
    "The gradient of `out`'s earlier value": [(gradient_of_out, [0.0], [3.0])],
}


def plain(x):
    if isinstance(x, tuple):
        return list(map(plain, x))
    return x.tolist() if isinstance(x, torch.Tensor) else x


@pytest.mark.parametrize("case", [row[0] for row in manual_rows("Differences")])
def test_each_difference_that_the_manual_lists(case):
    for function, theirs, ours in DIFFERENCES[case]:
        # As text, NaN equals NaN, and -0 differs from 0.
        assert str(plain(function(scatter_compat))) == str(ours)
        # Here torch_scatter's result is undefined, and it may write out of bounds.
        if theirs is not ANYTHING:
            assert str(plain(function(torch_scatter))) == str(theirs)


def test_the_manual_lists_each_difference():
    assert [row[0] for row in manual_rows("Differences")] == list(DIFFERENCES)


@pytest.mark.parametrize("row", manual_rows("The fused calls"), ids=lambda row: row[0])
@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_each_fused_call_gives_what_it_replaces(row, reduce):
    """Group 1 is empty, and there are ties."""
    src = T([[2.0, -1], [2, -1], [-3, 4], [5, 4]], requires_grad=True)
    index = T([0, 0, 2, 2])
    names = {"src": src, "x": src, "index": index, "row": index, "n": 4, "r": reduce}
    names |= {"col": T([3, 0, 0, 1]), "w": T([1.0, 2, 3, 4]), "indptr": T([0, 2, 2, 4])}
    expected, actual = (
        run_cell(row[0], vars(torch_scatter), names),
        run_cell(row[1], vars(sk), names),
    )
    if isinstance(expected, tuple):
        assert actual[1].equal(expected[1].masked_fill(expected[1] == len(src), -1))
        expected, actual = expected[0], actual[0]
    torch.testing.assert_close(actual, expected)
    upstream = torch.rand(expected.shape)
    torch.testing.assert_close(*(torch.autograd.grad(x, src, upstream) for x in (actual, expected)))


def test_the_notes_on_the_fused_calls():
    assert torch_scatter.scatter(T([-1, -2]), PAIR, 0, reduce="mean") == -2
    assert sk.segment_reduce(T([-1, -2]), PAIR, reduce="mean") == -1
    assert torch_scatter.segment_csr(T([-1, -2]), T([0, 2]), reduce="mean") == -1
    shares = gradient(lambda x: sk.segment_reduce(x, PAIR, reduce="max"), [1.0, 1])
    assert shares.tolist() == [0.5, 0.5]
