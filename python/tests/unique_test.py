"""unique, beside NumPy's."""

import itertools

import numpy as np
import pytest
from support import COMPLEXES, DTYPES, assert_same

import skatter

EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype not in COMPLEXES], ids=str)
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_it_gives_what_numpy_gives(dtype, axis):
    numbers = np.random.default_rng(0).integers(0, 2, (2, 1, 40))
    numbers = np.moveaxis(numbers, -1, axis or 0)[::-1]
    expected = np.unique(numbers, axis=axis, **EVERYTHING)
    actual = skatter.unique(numbers.astype(dtype), axis=axis, **EVERYTHING)
    assert_same(actual[0], expected[0], dtype)
    for result, wanted in zip(actual[1:], expected[1:], strict=True):
        assert_same(result, wanted, np.int64)


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=3))[1:])
def test_only_what_is_asked_for_is_returned(flags):
    options = dict(zip(EVERYTHING, flags, strict=True))
    results = skatter.unique([7, 3, 7], order="first", **options)
    extras = itertools.compress([[0, 1], [0, 1, 0], [2, 1]], flags)
    assert type(results) is tuple
    assert [result.tolist() for result in results] == [[7, 3], *extras]


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((0,), None), ((0, 2), 0), ((3, 0), 0)])
def test_scalars_and_empty_arrays(shape, axis):
    data = np.zeros(shape, np.float32)
    assert_same(skatter.unique(data, axis=axis), np.unique(data, axis=axis))


def test_nans_and_zeros():
    assert_same(skatter.unique([np.nan, -0.0, 1.0, 0.0, np.nan]), [-0.0, 1.0, np.nan])


def test_padded():
    values, index, counts, count = skatter.unique(
        [7, 3, 7], return_index=True, return_counts=True, padded=True
    )
    assert_same(values, [3, 7, -1])
    assert_same(index, [1, 0, -1])
    assert_same(counts, [1, 2, 0])
    assert_same(count, 2)
    assert_same(skatter.unique([1.0, 1.0], padded=True, fill_value=np.inf)[0], [1.0, np.inf])


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        ([1j], {}, TypeError, "data is complex128"),
        ([1], {"order": "last"}, ValueError, "order"),
        ([1], {"axis": 1}, ValueError, "axis is 1"),
        ([1], {"fill_value": 0}, ValueError, "fill_value goes with padded"),
        (np.uint8([1]), {"padded": True, "fill_value": -1}, ValueError, "fill_value"),
        (np.broadcast_to(0, 2**31), {}, ValueError, "limit"),
    ],
)
def test_bad_input(data, options, error, message):
    with pytest.raises(error, match=message):
        skatter.unique(data, **options)


def test_every_nonzero_byte_is_the_same_true():
    values, counts = skatter.unique(np.array([2, 1, 4, 0], np.uint8).view(bool), return_counts=True)
    assert values.tolist() == [False, True]
    assert counts.tolist() == [1, 3]
