"""What segment_reduce computes."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from support import COMPLEXES, DTYPES, FLOATS, INTEGERS, assert_same

from skatter import Plan, segment_reduce

MATRIX = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


@pytest.fixture(params=["ids", "plan", "offsets"])
def grouping(request):
    """Turns sorted ids into the keywords of one of the ways to give them."""

    def keywords(ids, num_segments):
        if request.param == "ids":
            return {"ids": ids, "num_segments": num_segments}
        if request.param == "plan":
            return {"ids": Plan(ids, num_segments)}
        return {"offsets": np.searchsorted(ids, np.arange(num_segments + 1))}

    return keywords


@pytest.mark.parametrize(
    ("reduce", "dtype", "data", "ids", "expected"),
    [
        ("max", "int32", [1, 2, 3], [0, 6, 6], [1, 0, 0, 0, 0, 0, 3]),
        ("min", "int32", [1, 2, 3, 4], [0, 0, 1, 5], [1, 3, 0, 0, 0, 4]),
        ("sum", "float32", [1, 2, 3], [0, 0, 2], [3, 0, 3]),
        ("mean", "float32", [2, 2, 3, 4], [0, 0, 1, 2], [2, 3, 4]),
        ("prod", "float32", [1, 2, 3, 4], [0, 0, 1, 2], [2, 3, 4]),
        ("sum", "complex64", [1 + 2j, 2 + 2j, 3 + 2j], [0, 0, 2], [3 + 4j, 0, 3 + 2j]),
        ("sum", "complex128", [1 + 2j, 2 + 2j, 3 + 2j], [0, 0, 2], [3 + 4j, 0, 3 + 2j]),
        ("max", "float64", MATRIX, [0, 0, 2], [[4, 5, 6], [0, 0, 0], [7, 8, 9]]),
        ("min", "float64", MATRIX, [0, 0, 2], [[1, 2, 3], [0, 0, 0], [7, 8, 9]]),
        ("sum", "float64", MATRIX, [0, 0, 2], [[5, 7, 9], [0, 0, 0], [7, 8, 9]]),
        ("mean", "float64", MATRIX, [0, 0, 2], [[2.5, 3.5, 4.5], [0, 0, 0], [7, 8, 9]]),
        ("prod", "float64", MATRIX, [0, 0, 2], [[4, 10, 18], [1, 1, 1], [7, 8, 9]]),
    ],
)
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_mindspore_segment_operators(reduce, dtype, data, ids, expected, index_dtype):
    result = segment_reduce(np.array(data, dtype), np.array(ids, index_dtype), reduce=reduce)
    assert_same(result, expected, dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_comes_back_as_itself(dtype, grouping):
    result = segment_reduce(np.array([1, 2, 4]).astype(dtype), **grouping([0, 0, 2], 3))
    assert_same(result, np.array([3, 0, 4]).astype(dtype))


@pytest.mark.parametrize(
    ("reduce", "expected"), [("add", 8), ("mul", 15), ("amin", 3), ("amax", 5)]
)
def test_aliases(reduce, expected):
    assert_same(segment_reduce([3, 5], [0, 0], reduce=reduce), [expected])


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_axis(axis):
    data = np.arange(60).reshape(3, 4, 5)
    ids = np.arange(data.shape[axis])[::-1] % 2
    expected = np.stack([data.compress(ids == s, axis).sum(axis) for s in range(2)], axis)
    assert_same(segment_reduce(data, ids, axis=axis), expected)


def test_entries_outside_the_offsets_are_in_no_segment():
    assert_same(segment_reduce([1, 2, 4, 8], offsets=[1, 1, 3]), [0, 6])


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=str)
def test_the_first_tie_is_the_arg(dtype, grouping):
    data = np.array([2, 8, 8, 8], dtype)
    result, arg = segment_reduce(data, **grouping([0] * 4, 2), reduce="max", return_arg=True)
    assert_same(result, [8, 0], dtype)
    assert_same(arg, [1, -1], np.int64)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("zeros", "ones", "mean"), [(2048, 2048, 0.5), (0, 70_000, 1)])
def test_a_mean_counts_in_integers(dtype, zeros, ones, mean, grouping):
    data = np.repeat([0, 1], [zeros, ones]).astype(dtype)
    result = segment_reduce(data, **grouping(np.zeros(len(data), int), 1), reduce="mean")
    assert_same(result, [mean], dtype)


def test_a_long_sum_does_not_stall():
    n = 20_000_000
    assert_same(segment_reduce(np.ones(n, np.float32), offsets=[0, n]), [n], np.float32)
    assert_same(segment_reduce(np.ones(n, np.float32), np.zeros(n, np.int32)), [n], np.float32)


def test_no_update_is_lost():
    ids = np.arange(400_000) % 4
    assert_same(segment_reduce(np.ones(len(ids), np.int32), ids), [100_000] * 4, np.int32)


def test_one_hot_id(grouping):
    result = segment_reduce(np.ones((65_536, 64), np.float32), **grouping(np.full(65_536, 5), 6))
    assert_same(result, [[0] * 64] * 5 + [[65_536] * 64], np.float32)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nan_and_zeros_do_not_depend_on_order(dtype):
    for reduce, zero in [("max", 0.0), ("min", -0.0)]:
        for data in itertools.permutations([4, np.nan, 9]):
            assert np.isnan(segment_reduce(np.array(data, dtype), [0, 0, 0], reduce=reduce)[0])
        for data in itertools.permutations([-0.0, 0.0]):
            assert_same(segment_reduce(np.array(data, dtype), [0, 0], reduce=reduce), [zero], dtype)


@pytest.mark.parametrize(
    ("reduce", "dtype", "data", "ids", "expected"),
    [
        ("max", "float32", [-5, -2], [1, 3], [0, -5, 0, -2, 0]),
        ("max", "float32", [-np.inf], [0], [-np.inf]),
        ("min", "uint8", [255], [0], [255]),
        ("prod", "float32", [], [], [1, 1]),
        ("sum", "int64", [2**53, 1], [0, 0], [2**53 + 1]),
        ("max", "int32", [-1, -9], [0, 0], [-1]),
    ],
)
def test_values_that_a_sentinel_or_a_float_would_spoil(
    reduce, dtype, data, ids, expected, grouping
):
    result = segment_reduce(np.array(data, dtype), **grouping(ids, len(expected)), reduce=reduce)
    assert_same(result, expected, dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
def test_logsumexp_does_not_overflow(dtype, tolerance, grouping):
    data = np.array([-np.inf, 800, 800], dtype)
    result = segment_reduce(data, **grouping([0, 1, 1], 3), reduce="logsumexp")
    np.testing.assert_allclose(result, [-np.inf, 800 + np.log(2), -np.inf], rtol=tolerance)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"out_of_range": "drop"}, [9, 0, 5]),
        ({"wrap_negative": True}, [9, 0, 9]),
        ({"out_of_range": "clamp"}, [13, 0, 5]),
    ],
)
def test_minus_one_as_padding(options, expected):
    data, ids = [3, 4, 5, 6], [0, -1, 2, 0]
    assert_same(segment_reduce(data, ids, num_segments=3, **options), expected)
    assert_same(segment_reduce(data, Plan(ids, 3, **options)), expected)


def test_an_id_keeps_its_high_bits():
    assert_same(segment_reduce([1, 2], [2**32, 0], num_segments=1, out_of_range="drop"), [2])


def test_a_dropped_row_is_not_counted():
    result = segment_reduce([1.0, 100.0], [0, 0], rows=[0, -1], reduce="mean", out_of_range="drop")
    assert_same(result, [1.0])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_rows_and_weights(dtype, grouping):
    data, weights = np.array([1, 10, 100], dtype), np.array([1, 2, 3, 4], dtype)
    result = segment_reduce(data, **grouping([0, 0, 1, 1], 2), rows=[2, 0, 1, 2], weights=weights)
    assert_same(result, [102, 430], dtype)


def test_a_weight_for_each_head():
    result = segment_reduce(np.ones((2, 2, 3)), [0, 0], weights=[[1, 2], [10, 20]])
    assert_same(result, [[[11.0] * 3, [22.0] * 3]])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
def test_a_weighted_sum_is_a_sparse_product(dtype, tolerance):
    rng = np.random.default_rng(0)
    # Rows from empty to longer than a block of the fold.
    mask = rng.random((200, 700)) < np.linspace(0, 1, 200)[:, None] ** 4
    matrix = scipy.sparse.csr_array((rng.random(mask.shape) * mask).astype(dtype))
    features = rng.random((700, 37)).astype(dtype)

    result = segment_reduce(
        features, offsets=matrix.indptr, rows=matrix.indices, weights=matrix.data
    )
    np.testing.assert_allclose(result, matrix @ features, rtol=tolerance)

    by_column = matrix.tocsc().tocoo()
    unsorted = segment_reduce(features, by_column.row, rows=by_column.col, weights=by_column.data)
    assert_same(unsorted, result)


def test_num_segments_is_inferred():
    assert segment_reduce([1, 2], [4, 1]).shape == (5,)
    assert segment_reduce([1, 2], [-4, 1], out_of_range="drop").shape == (2,)
    assert segment_reduce([1], [-4], out_of_range="drop").shape == (0,)
    assert segment_reduce(np.ones((0, 3)), []).shape == (0, 3)


def test_num_segments_may_repeat_what_is_implied():
    assert_same(segment_reduce([1, 2], offsets=[0, 2], num_segments=1), [3])
    assert_same(segment_reduce([1, 2], Plan([0, 0], 1), num_segments=np.int8(1)), [3])
    assert_same(segment_reduce([1.0], offsets=[0], num_segments=0), [])


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_mean_and_prod(dtype):
    data = np.array([1 + 2j, 3 - 4j], dtype)
    assert_same(segment_reduce(data, [0, 0], reduce="mean"), [2 - 1j], dtype)
    assert_same(segment_reduce(data, [0, 0], reduce="prod"), [11 + 2j], dtype)
