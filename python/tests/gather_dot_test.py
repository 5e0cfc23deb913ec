"""gather_dot from Python. The C++ tests hold every kernel to the reference."""

import doctest

import ml_dtypes
import numpy as np
import pytest
from support import assert_same

import skatter

RANDOM = np.random.default_rng(0)
A_INDEX, B_INDEX = RANDOM.integers(5, size=30), RANDOM.integers(7, size=30, dtype=np.int32)


def tables(shape, dtype=np.float64):
    return [RANDOM.standard_normal((rows, *shape)).astype(dtype) for rows in (5, 7)]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1,), (37,), (8, 16), (2, 3, 5)])
def test_the_bits_are_those_of_the_definition(shape, dtype):
    a, b = tables(shape, dtype)
    wide = np.float64 if dtype == np.float64 else np.float32
    products = a[A_INDEX].astype(wide) * b[B_INDEX].astype(wide)
    sums = np.zeros((*products.shape[:-1], 16), wide)
    for c in range(shape[-1]):
        sums[..., c % 16] += products[..., c]
    for half in (8, 4, 2, 1):
        sums = sums[..., :half] + sums[..., half:]
    for layout in (np.asarray, np.asfortranarray):
        result = skatter.gather_dot(layout(a), layout(b), A_INDEX, B_INDEX)
        assert_same(result, sums[..., 0].astype(dtype))


def test_the_gradients_are_sums_through_rows():
    a, b = tables((3, 4))
    grad = RANDOM.standard_normal((30, 3))
    plan = skatter.Plan(A_INDEX, 5)
    grad_a, grad_b = skatter.gather_dot_backward(grad, a, b, plan, B_INDEX)
    assert_same(grad_a, skatter.segment_reduce(b, plan, rows=B_INDEX, weights=grad))
    assert_same(grad_b, skatter.segment_reduce(a, B_INDEX, num_segments=7, rows=plan, weights=grad))

    out = (None, np.empty_like(b))
    only_b = skatter.gather_dot_backward(grad, a, b, plan, B_INDEX, needs=(False, True), out=out)
    assert only_b[0] is None
    assert only_b[1] is out[1]
    assert_same(only_b[1], grad_b)


def test_a_dropped_entry_gives_zero_even_beside_an_infinity():
    table = [[np.inf, 1.0], [2.0, 3.0]]
    options = {"wrap_negative": True, "out_of_range": "drop"}
    assert_same(skatter.gather_dot(table, table, [0, 2, -1], [2, 0, 1], **options), [0.0, 0, 13])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"b_index": [0, 2]}, IndexError, r"b_index\[1\] is 2"),
        ({"a_index": np.array([0, 2**64 - 1], np.uint64)}, IndexError, str(2**64 - 1)),
        ({"a_index": [0]}, ValueError, "b_index has 2 entries, but a_index has 1"),
        ({"a_index": [True, False]}, TypeError, "a_index has dtype bool"),
        ({"a": [[1, 2]]}, TypeError, "a is int64, but must have a real float type"),
        ({"b": np.ones((2, 2), np.float32)}, TypeError, "b is float32, but must be float64"),
        ({"b": np.ones((2, 3))}, ValueError, "only their first axes may differ"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(changes, error, message):
    given = {"a": np.ones((2, 2)), "b": [[1, 2], [3, 4]], "a_index": [0, 1], "b_index": [1, 1]}
    out = np.full(2, 9.0)
    with pytest.raises(error, match=message):
        skatter.gather_dot(**(given | changes), out=out)
    assert_same(out, [9.0, 9.0])


@pytest.mark.parametrize("function", [skatter.gather_dot, skatter.gather_dot_backward])
def test_the_example_in_the_docstring(function):
    test = doctest.DocTestParser().get_doctest(function.__doc__, {"skatter": skatter}, "", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 1)
