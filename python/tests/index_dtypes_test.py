"""Indices that are not int32 or int64: uint64, bool ids, and empty arrays of floats."""

import re

import numpy as np
import pytest
from support import Exporter, assert_same, every_second

import skatter

LAST = 2**64 - 1  # As an int64 it would be -1, which wraps to the last row and clamps to the first.
PAST_INT64 = [2**63, 2**63 + 1, LAST]
DATA = np.array([1.0, 2.0, 4.0])


@pytest.fixture(params=[np.asarray, Exporter, every_second])
def uint64(request):
    return lambda values: request.param(np.array(values, np.uint64))


@pytest.mark.parametrize("value", PAST_INT64)
@pytest.mark.parametrize("wrap_negative", [False, True])
def test_a_value_past_int64_is_out_of_range(uint64, value, wrap_negative):
    index, wrap = uint64([1, value]), {"wrap_negative": wrap_negative}
    assert_same(skatter.gather(DATA, index, out_of_range="drop", **wrap), [2.0, 0.0])
    assert_same(skatter.gather(DATA, index, out_of_range="clamp", **wrap), [2.0, 4.0])
    with pytest.raises(IndexError, match=rf"^index\[1\] is {value}, outside the valid range"):
        skatter.gather(DATA, index, **wrap)


@pytest.mark.parametrize(
    ("call", "values", "start"),
    [
        (lambda i: skatter.scatter(DATA, i, 1), [[0, 1], [LAST, 2**63]], "index[1, 0] is"),
        (lambda i: skatter.scatter_elements(DATA, i, 1), [0, LAST], "index[1] is"),
        (lambda i: skatter.gather_nd(DATA[None], i), [[0, 0], [0, LAST]], "index[1, 1] is"),
        (lambda i: skatter.gather_backward([1], DATA, i), [LAST], "index[0] is"),
        (lambda i: skatter.segment_reduce(DATA, [0, 0], rows=i), [0, LAST], "rows[1] is"),
        (lambda i: skatter.segment_reduce(DATA, offsets=i), [0, LAST], "offsets[1] is"),
        (lambda i: skatter.segment_reduce(DATA, i, num_segments=1), [0, 0, LAST], "ids[2] is"),
        (lambda i: skatter.sparse_softmax(i, [1.0]), [[0, LAST]], "indices[0, 1] is"),
        (lambda i: skatter.sparse_softmax(i, [1.0], (2, 2)), [[0, LAST]], "indices[0, 1] is"),
        (lambda i: skatter.Plan(i, 3), [LAST], "ids[0] is"),
    ],
)
def test_the_message_has_the_true_value(uint64, call, values, start):
    with pytest.raises(IndexError, match=f"^{re.escape(start)} {LAST},"):
        call(uint64(values))


def test_the_true_value_of_an_index_with_no_axes():
    with pytest.raises(IndexError, match=f"^index is {LAST},"):
        skatter.gather(DATA, np.uint64(LAST))


@pytest.mark.parametrize("function", [skatter.segment_reduce, skatter.segment_softmax])
def test_no_number_of_segments_is_inferred_from_it(uint64, function):
    with pytest.raises((IndexError, ValueError), match=f"^ids.* {LAST},"):
        function(DATA, uint64([0, LAST, 1]))


def test_it_sorts_last(uint64):
    options = {"num_segments": 2, "out_of_range": "drop", "ids_sorted": True}
    assert_same(skatter.segment_reduce(DATA, uint64([0, 1, LAST]), **options), [1.0, 2.0])
    with pytest.raises(ValueError, match=rf"^ids\[2\] is 1 after {LAST}, but ids_sorted"):
        skatter.segment_reduce(DATA, uint64([0, LAST, 1]), **options)


def test_the_largest_int64_is_a_coordinate(uint64):
    assert_same(skatter.sparse_softmax(uint64([[0, 2**63 - 1], [0, 0]]), [3.0, 3.0]), [0.5, 0.5])


def test_a_fault_of_another_argument_keeps_its_message(uint64):
    with pytest.raises(IndexError, match=r"^rows\[0\] is -4,"):
        skatter.segment_reduce(DATA, uint64([0]), rows=[-4])


def test_the_index_is_left_as_it_was():
    index = np.array([LAST], np.uint64)
    skatter.gather(DATA, index, out_of_range="drop")
    assert_same(index, [LAST], np.uint64)


@pytest.mark.parametrize("wrap", [list, np.array, Exporter])
def test_ids_may_be_bool_but_no_other_index(wrap):
    flags = wrap([True, False, True])
    assert_same(skatter.segment_reduce(DATA, flags), [2.0, 5.0])
    assert_same(skatter.segment_softmax([1.0, 5.0, 1.0], flags), [0.5, 1.0, 0.5])
    assert_same(skatter.Plan(flags, 2).order, [1, 0, 2], np.int32)
    with pytest.raises(TypeError, match=r"index has dtype bool.*mask"):
        skatter.gather(DATA, flags)


@pytest.mark.parametrize("wrap", [np.asarray, Exporter])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_empty_index_may_hold_floats(wrap, dtype):
    empty, pairs = wrap(np.array([], dtype)), wrap(np.zeros((0, 2), dtype))
    assert_same(skatter.gather(DATA, empty), [])
    assert_same(skatter.scatter(DATA, empty, 1), DATA)
    assert_same(skatter.segment_reduce(DATA, empty, rows=empty, num_segments=1), [0.0])
    assert_same(skatter.gather_nd(DATA[None], pairs), [])
    assert_same(skatter.sparse_softmax(pairs, []), [])
    assert_same(skatter.Plan(empty, 1).offsets, [0, 0], np.int32)
