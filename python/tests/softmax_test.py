"""segment_softmax, sparse_softmax and their gradients: what the binding adds to the C ABI."""

import numpy as np
import pytest
from support import FLOATS, assert_same

import skatter

INDICES = [[1, 0], [0, 2], [0, 1]]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_segments_by_ids_plan_or_offsets(dtype):
    data = np.array([[3, 3, 7], [1, 1, 1]], dtype)
    for how in ({"ids": [0, 0, 1]}, {"ids": skatter.Plan([1, 1, 0], 2)}, {"offsets": [0, 2, 3]}):
        output = skatter.segment_softmax(data, axis=-1, **how)
        assert_same(output, [[0.5, 0.5, 1]] * 2, dtype)
        grad = skatter.segment_softmax_backward([[1, 0, 1]] * 2, output, axis=-1, **how)
        assert_same(grad, [[0.25, -0.25, 0]] * 2, dtype)


@pytest.mark.parametrize("width", [1, 5])
def test_the_bits_do_not_depend_on_how_segments_are_given(width):
    rng = np.random.default_rng(0)
    ids = rng.zipf(1.5, 30_000) % 500
    data = rng.standard_normal((len(ids), width), np.float32)
    plan = skatter.Plan(ids, 500)
    by_ids = skatter.segment_softmax(data, ids)
    assert_same(skatter.segment_softmax(data, plan), by_ids)
    assert_same(skatter.segment_softmax(data[plan.order], offsets=plan.offsets), by_ids[plan.order])


def test_a_dropped_entry_is_in_no_segment():
    options = {"ids": [0, -1], "out_of_range": "drop", "log": True}
    out = np.empty(2)
    assert skatter.segment_softmax([5.0, 6.0], out=out, **options) is out
    assert_same(out, [0, -np.inf])
    assert_same(skatter.segment_softmax_backward([1, 1], out, **options), [0.0, 0.0])


@pytest.mark.parametrize(
    ("order", "softmax", "permutation"),
    [
        ("sorted", [0.5, 0.5, 1], [2, 1, 0]),
        ("input", [1, 0.5, 0.5], [0, 1, 2]),
    ],
)
def test_the_order_of_coordinates(order, softmax, permutation):
    options = {"shape": (2, 0), "order": order, "return_permutation": True}
    output, positions = skatter.sparse_softmax(INDICES, [7.0, 3.0, 3.0], **options)
    assert_same(output, softmax)
    assert_same(positions, permutation)
    grad = skatter.sparse_softmax_backward([0, 1, 0], output, INDICES, **options)
    assert_same(grad, [0, 0.25, -0.25])


def test_the_shape_costs_nothing():
    assert_same(skatter.sparse_softmax([[2**62, 2**62]], [1.0], np.full(2, 2**63 - 1)), [1.0])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shape": (2, 2)}, IndexError, r"indices\[1, 1\] is 2"),
        ({"shape": ()}, ValueError, "shape has 0 extents"),
        ({"shape": [1] * 33}, ValueError, "shape has more than 32"),
        ({"shape": 3}, TypeError, "shape must be a sequence"),
        ({"shape": (2, 3.0)}, TypeError, "shape must be an integer"),
        ({"order": "first"}, ValueError, "order must be one of"),
        ({"out": np.empty(3, np.float32)}, TypeError, "out is float32"),
    ],
)
def test_bad_options_for_coordinates(options, error, message):
    with pytest.raises(error, match=message):
        skatter.sparse_softmax(INDICES, [1.0, 2.0, 3.0], **options)


def test_bad_arguments_for_segments():
    with pytest.raises(TypeError, match="data is int64"):
        skatter.segment_softmax([1, 2], [0, 0])
    with pytest.raises(TypeError, match="output is int64"):
        skatter.segment_softmax_backward([1, 2], [1, 2], [0, 0])
    with pytest.raises(ValueError, match="num_segments is needed"):
        skatter.segment_softmax([1.0], [-1], wrap_negative=True)
    with pytest.raises(ValueError, match="num_segments is 0"):
        skatter.segment_softmax([1.0], offsets=[0, 1], num_segments=0)


@pytest.mark.parametrize("order", ["sorted", "input"])
@pytest.mark.parametrize("heads", [(3,), (2, 2), (0,)])
def test_each_value_of_an_entry_is_normalised_by_itself(order, heads):
    random = np.random.default_rng(1)
    indices = random.integers(0, 4, (30, 2))
    values, grad = random.standard_normal((2, 30, *heads))
    options = {"order": order, "return_permutation": True}
    result, permutation = skatter.sparse_softmax(indices, values, **options)
    gradient = skatter.sparse_softmax_backward(grad, result, indices, order=order)
    assert result.shape == gradient.shape == values.shape
    assert (
        permutation.tolist() == skatter.sparse_softmax(indices, np.zeros(30), **options)[1].tolist()
    )
    for head in np.ndindex(heads):
        at = (slice(None), *head)
        alone = skatter.sparse_softmax(indices, values[at], order=order)
        assert result[at].tolist() == alone.tolist()
        expected = skatter.sparse_softmax_backward(grad[at], alone, indices, order=order)
        assert gradient[at].tolist() == expected.tolist()
