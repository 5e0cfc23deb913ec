"""gather, gather_elements and gather_nd, against NumPy."""

import doctest

import ml_dtypes
import numpy as np
import pytest
from support import DTYPES, assert_same

import skatter

DATA = np.arange(1, 25).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", [*DTYPES, ml_dtypes.float8_e5m2, "M8[s]", "S2"], ids=str)
def test_each_form_keeps_the_dtype(dtype):
    data = DATA.astype(dtype)
    index = np.array([[2, 0], [1, 1]])
    assert_same(skatter.gather(data, index, axis=1), np.take(data, index, axis=1))
    elements = (DATA * 5 % 4)[:, :, :3]
    assert_same(
        skatter.gather_elements(data, elements, axis=-1), np.take_along_axis(data, elements, -1)
    )
    assert_same(skatter.gather_nd(data, [[1, 2], [0, 0]]), data[[1, 0], [2, 0]])


def test_batches():
    expected = [DATA[0, 2], DATA[1, 0]]
    assert_same(skatter.gather(DATA, [2, 0], axis=1, batch_dims=1), expected)
    assert_same(skatter.gather_nd(DATA, [[2], [0]], batch_dims=1), expected)


def test_scalars_and_lists():
    assert_same(skatter.gather([1.5, 2.5], 1), 2.5)
    assert_same(skatter.gather([1.5, 2.5], []), [])


def test_index_options():
    index = [1, -1, 7]
    assert_same(skatter.gather([3, 4, 5], index, out_of_range="clamp"), [4, 3, 5])
    assert_same(
        skatter.gather([3, 4, 5], index, wrap_negative=True, out_of_range="drop"), [4, 5, 0]
    )


def test_a_plan_brings_its_own_options():
    plan = skatter.Plan([2, -1], 3, out_of_range="drop")
    assert_same(skatter.gather([3, 4, 5], plan, wrap_negative=True), [5, 0])
    with pytest.raises(TypeError, match="index"):
        skatter.gather_elements([3, 4, 5], plan)


def test_out_is_returned_or_left_alone():
    out = np.full((4, 2), -1)[:, 0]
    with pytest.raises(IndexError, match=r"index\[1\] is 3, outside the valid range \[0, 3\)"):
        skatter.gather_nd(DATA, [1, 3], out=out)
    assert_same(out, [-1] * 4)
    assert skatter.gather_nd(DATA, [1, 2], out=out) is out
    assert_same(out, DATA[1, 2])


@pytest.mark.parametrize("function", [skatter.gather, skatter.gather_elements, skatter.gather_nd])
def test_the_example_in_a_docstring(function):
    test = doctest.DocTestParser().get_doctest(function.__doc__, {"skatter": skatter}, "", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 1)
