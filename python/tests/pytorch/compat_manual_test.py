"""The manual's table of PyTorch's own operators, run as it is written."""

import pytest
import torch
from compat_calls import manual_rows, run_cell
from torch import tensor
from torch.testing import assert_close

import skatter.torch as sk

ROWS = manual_rows("PyTorch's own operators")
EMPTY_VALUES = {"mean": torch.nan, "max": -torch.inf, "min": torch.inf, "sum": None, "prod": None}


def arguments(code):
    """Yields the variables for a row: with duplicates, an empty segment, and each reduction."""
    generator = torch.Generator().manual_seed(0)
    x, u = torch.randn(2, 4, 4, generator=generator, dtype=torch.float64)
    names = {"x": x, "u": u, "i": tensor([2, 0, 2, 1]), "j": tensor([1, 3, 1, 0]), "d": 1}
    names |= {"o": tensor([0, 3, 3, 4]), "w": u[0], "p": (1, 0), "s": x.relu().to_sparse()}
    if "x[i" in code or "index_put" in code:
        names["i"] = tensor([2, -1, 2, 1])
    if "index_put" in code:
        names["u"] = u[0]
    if "x.gather" in code or "x.scatter" in code:
        names["i"] = torch.randint(4, (4, 4), generator=generator)
    if "x[m]" in code:
        masks = [x > 0, (x > 0).to(torch.uint8), tensor([1, 0, 0, 1], dtype=torch.uint8)]
        yield from (names | {"m": mask} for mask in masks)
    elif "segment_reduce" in code:
        yield from (names | {"r": r, "e": e} for r, e in EMPTY_VALUES.items())
    elif "_reduce" in code:
        yield from (names | {"r": r} for r in ["prod", "mean", "amin", "amax"])
    else:
        yield names


@pytest.mark.filterwarnings("ignore:.*(uint8|beta)")
@pytest.mark.parametrize(("theirs", "ours"), ROWS, ids=[row[0] for row in ROWS])
def test_each_row(theirs, ours):
    for names in arguments(theirs):
        copies = [names["x"].clone(), names["x"].clone()]
        expected = run_cell(theirs, vars(torch.nn.functional), names, {"x": copies[0]})
        actual = run_cell(ours, vars(sk), {"torch": torch}, names, {"x": copies[1]})
        assert_close(actual, expected, equal_nan=True)
        assert_close(*copies)


@pytest.mark.filterwarnings("ignore:.*(uint8|beta)")
def test_the_notes_below_the_table():
    x, pair = tensor([5.0, 6]), tensor([0, 0])
    with pytest.raises(IndexError):
        sk.gather(x, tensor([-1]))

    mask = tensor([0, 1], dtype=torch.uint8)
    assert (x[mask].tolist(), sk.gather(x, mask).tolist()) == ([6], [5, 6])
    assert x.index_put((mask,), tensor([1.0]), accumulate=True).tolist() == [5, 7]

    updates = tensor([1.0, 2], requires_grad=True)
    assigned = sk.scatter(x, pair, updates)
    assert assigned.tolist() == [2, 6]
    assert torch.autograd.grad(assigned.sum(), updates)[0].tolist() == [0, 1]

    assert x.scatter(0, pair[:1], updates).tolist() == [1, 6]
    assert sk.scatter_elements(x, tensor([0, 1]), updates[:1]).tolist() == [1, 1]
    with pytest.raises(ValueError, match="broadcast"):
        sk.scatter_elements(x, pair[:1], updates)

    target, update = tensor([-1]), tensor([-2])
    assert target.scatter_reduce(0, pair[:1], update, "mean") == -2
    assert target.index_reduce(0, pair[:1], update, "mean") == -2
    assert sk.scatter_elements(target, pair[:1], update, reduce="mean") == -1

    for reduce in ["mean", "min", "max"]:
        assert sk.segment_reduce(x, offsets=pair, reduce=reduce) == 0

    nans = torch.full([2], torch.nan)
    assert (len(nans.unique()), len(sk.unique(nans))) == (2, 1)
