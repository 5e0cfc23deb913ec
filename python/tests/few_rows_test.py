"""Small calls on plain NumPy rows take a short cut, which must differ in nothing but time."""

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, assert_same, backwards, read_only

from skatter import Plan, gather, scatter

REDUCTIONS = ["assign", "sum", "sub", "prod", "div", "min", "max", "mean"]


def operands(dtype, row=(), count=37, index_dtype=np.int64):
    rng = np.random.default_rng(count)
    table, updates = (rng.uniform(1, 4, (n, *row)).astype(dtype) for n in (9, count))
    return table, rng.integers(0, 8, count).astype(index_dtype), updates


def outcome(function, *arguments, **keywords):
    try:
        result = function(*arguments, **keywords)
    except (TypeError, ValueError, IndexError) as error:
        return repr(error)
    return result.dtype, result.shape, result.tobytes()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("row", [(), (1,), (3,), (2, 5)])
def test_it_agrees_with_the_long_way(dtype, row):
    for count, index_dtype in [(37, np.int64), (255, np.int32), (700, np.int64)]:
        table, index, updates = operands(dtype, row, count, index_dtype)
        for given in index, Plan(index, 9):
            assert_same(gather(table, given), table[index])
            out = np.zeros_like(updates)
            assert gather(table, given, out=out) is out
            assert_same(out, table[index])
            for reduce in REDUCTIONS:
                # No short cut takes an index with a stride.
                expected = outcome(scatter, table, backwards(index), updates, reduce=reduce)
                assert outcome(scatter, table, given, updates, reduce=reduce) == expected
                out = table.copy()
                assert outcome(scatter, out, given, updates, reduce=reduce, out=out) == expected


@pytest.mark.parametrize("count", [255, 256, 257, 258, 2047])
@pytest.mark.parametrize("row", [(), (2,)])
def test_a_full_block_is_set_aside(count, row):
    # Each 1 is lost beside 2^24, but those after the first block are summed apart.
    table, ones = np.full((300, *row), 2**24, np.float32), np.ones((count, *row), np.float32)
    result = scatter(table, np.full(count, 299), ones, reduce="sum")
    assert_same(result[299:], table[:1] + np.float32(count - 255))


@pytest.mark.parametrize("layout", [*LAYOUTS, lambda x: x.astype(x.dtype.newbyteorder())])
@pytest.mark.parametrize("which", range(3))
def test_other_layouts_are_not_taken_for_plain(layout, which):
    plain = operands(np.float32, (4,))
    given = [layout(x) if i == which else x for i, x in enumerate(plain)]
    if given[which].dtype.isnative:
        assert_same(scatter(*given, reduce="sum"), scatter(*plain, reduce="sum"))
        assert_same(gather(*given[:2]), plain[0][plain[1]])
    else:
        with pytest.raises(TypeError, match="byte-swapped"):
            scatter(*given, reduce="sum")


@pytest.mark.parametrize("bad", [-1, 9, 2**32, -(2**63)])
def test_a_bad_index_writes_nothing(bad):
    table, index, updates = operands(np.float32)
    index[-1] = bad
    before = table.copy(), updates.copy()
    with pytest.raises(IndexError, match=r"index\[36\]"):
        scatter(table, index, updates, out=table)
    with pytest.raises(IndexError, match=r"index\[36\]"):
        gather(table, index, out=updates)
    assert_same(table, before[0])
    assert_same(updates, before[1])


def test_the_options_hold():
    table, index, updates = np.array([[1, 2], [3, 4]]), np.array([1, 1]), np.array([[5, 6], [7, 8]])
    assert_same(gather(table, index, axis=1), [[2, 2], [4, 4]])
    assert_same(gather(table, -index, wrap_negative=True), [[3, 4], [3, 4]])
    assert_same(gather(table, Plan([1, 2], 2, out_of_range="drop")), [[3, 4], [0, 0]])
    assert_same(scatter(table, index, updates, axis=1), [[1, 6], [3, 8]])
    assert_same(
        scatter(table, index, updates, reduce="sum", include_self=False), [[1, 2], [12, 14]]
    )
    assert_same(scatter(table, index, updates[:1], reduce="sum"), [[1, 2], [13, 16]])
    for keyword, value in {"batch_dims": 1, "check": "no", "out_of_range": "skip"}.items():
        with pytest.raises((ValueError, TypeError), match=keyword):
            gather(table, index, **{keyword: value})
        with pytest.raises((ValueError, TypeError), match=keyword):
            scatter(table, index, updates, **{keyword: value})


def test_arguments_that_do_not_fit_are_refused():
    table, index = np.zeros((4, 2), np.int64), np.zeros(2, np.int64)
    fixed, updates = read_only(table), np.zeros((2, 2), np.int64)
    refusals = {
        "read-only": [
            lambda: scatter(fixed, index, updates, out=fixed),
            lambda: gather(table, index, out=read_only(updates)),
        ],
        "overlaps": [
            lambda: scatter(table, index, table[2:], out=table),
            lambda: scatter(table, table[3], updates, out=table),
            lambda: gather(table, index, out=table[2:]),
            lambda: gather(table, updates[1], out=updates),
        ],
        "shape": [
            lambda: scatter(table, index, np.zeros((2, 3), np.int64)),
            lambda: gather(table, index, out=np.zeros((3, 2), np.int64)),
            lambda: gather(table, index, out=np.zeros((2, 2, 1), np.int64)),
        ],
        "must be int64": [
            lambda: scatter(table, index, updates.view(np.float64)),
            lambda: gather(table, index, out=updates.view(np.float64)),
        ],
        "plan for 5": [lambda: gather(table, Plan(index, 5))],
        "masked": [lambda: gather(np.ma.array(table), index)],
    }
    for words, calls in refusals.items():
        for call in calls:
            with pytest.raises((ValueError, TypeError), match=words):
                call()
