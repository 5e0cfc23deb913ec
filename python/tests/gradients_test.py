"""The backward calls: against finite differences, and what Python adds to them."""

import numpy as np
import pytest
from support import assert_same

import skatter


def finite_differences(forward, inputs, grad):
    """The gradients of sum(grad * forward(*inputs))."""
    step = 1e-6
    gradients = [np.zeros_like(values) for values in inputs]
    for i, gradient in enumerate(gradients):
        for at in np.ndindex(gradient.shape):
            for sign in (1, -1):
                moved = [values.copy() for values in inputs]
                moved[i][at] += sign * step
                gradient[at] += sign * np.sum(grad * forward(*moved)) / (2 * step)
    return gradients


def assert_near(actual, expected):
    for gradient, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(gradient, wanted, rtol=1e-6, atol=1e-7, strict=True)


@pytest.mark.parametrize("reduce", ["sum", "prod", "min", "max", "mean", "logsumexp"])
@pytest.mark.parametrize("rows", [None, [5, 0, 5, 9, 2, 0, 0]])
@pytest.mark.parametrize("weights_shape", [(7,), (7, 2)])
def test_segment_reduce_against_finite_differences(reduce, rows, weights_shape):
    random = np.random.default_rng(0)
    data, weights, grad = (random.normal(size=s) for s in [(7, 2, 3), weights_shape, (4, 2, 3)])
    options = {"reduce": reduce, "rows": rows, "out_of_range": "drop", "empty_value": 0}
    ids = [3, 0, 3, 0, -1, 3, 1]
    assert_near(
        skatter.segment_reduce_backward(grad, data, ids, weights=weights, **options),
        finite_differences(
            lambda x, w: skatter.segment_reduce(x, ids, weights=w, **options), [data, weights], grad
        ),
    )


FORMS = [
    ("", [[2, 0, 2], [1, 1, 1]], {"axis": 1, "batch_dims": 1}),
    ("_elements", [[[2, 0], [2, 1], [2, 0], [-1, 0]]], {"axis": 1, "wrap_negative": True}),
    ("_nd", [[1, 2], [0, 0], [1, 2], [0, 3]], {"out_of_range": "drop"}),
]


@pytest.mark.parametrize(("form", "index", "options"), FORMS)
def test_gather_against_finite_differences(form, index, options):
    forward, backward = (getattr(skatter, f"gather{form}{end}") for end in ("", "_backward"))
    random = np.random.default_rng(1)
    data = random.normal(size=(2, 3, 2))
    grad = random.normal(size=forward(data, index, **options).shape)
    assert_near(
        [backward(grad, data, index, **options)],
        finite_differences(lambda x: forward(x, index, **options), [data], grad),
    )


@pytest.mark.parametrize(("form", "index", "options"), FORMS)
@pytest.mark.parametrize(
    ("reduce", "include_self"),
    [(name, True) for name in ("assign", "sub", "div")]
    + [(name, own) for name in ("sum", "prod", "min", "max", "mean") for own in (True, False)],
)
@pytest.mark.parametrize("broadcast", [False, True])
def test_scatter_against_finite_differences(form, index, options, reduce, include_self, broadcast):
    forward, backward = (getattr(skatter, f"scatter{form}{end}") for end in ("", "_backward"))
    random = np.random.default_rng(2)
    target, grad = random.normal(size=(2, 2, 3, 2))
    shape = getattr(skatter, f"gather{form}")(target, index, **options).shape
    updates = random.uniform(0.5, 2, (shape[-2], 1) if broadcast else shape)
    options = {**options, "reduce": reduce, "include_self": include_self}
    assert_near(
        backward(grad, target, index, updates, **options),
        finite_differences(lambda t, u: forward(t, index, u, **options), [target, updates], grad),
    )


def test_a_scalar_update_has_a_scalar_gradient():
    plan = skatter.Plan([2, 0, 2], 3)
    gradients = skatter.scatter_backward([1, 2, 4], [0, 0, 0], plan, 7, rule="passthrough")
    assert_same(gradients[0], [1, 2, 4])
    assert_same(gradients[1], 9)


def test_needs_and_out():
    data = np.array([1, 10, 100], np.float16)
    weights = np.array([1, 2, 3], np.float32)

    def backward(**options):
        return skatter.segment_reduce_backward([1, 2], data, [0, 0, 1], weights=weights, **options)

    grad_data, grad_weights = backward(needs=(True, False))
    assert_same(grad_data, [1, 2, 6], np.float16)
    assert grad_weights is None
    assert backward(needs=[False, False]) == (None, None)

    out = (None, np.empty(3, np.float32))
    assert backward(needs=(False, True), out=out) is out
    assert_same(out[1], [1, 10, 200], np.float32)
    with pytest.raises(ValueError, match=r"out\[1\] must be None"):
        backward(needs=(True, False), out=(np.empty_like(data), out[1]))
    with pytest.raises(ValueError, match="needs"):
        backward(needs=True)
    with pytest.raises(ValueError, match="rule"):
        backward(rule="last")


def test_integers_have_no_exact_gradient():
    with pytest.raises(TypeError, match="data is int64"):
        skatter.segment_reduce_backward([1], [1, 2], [0, 0])


@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("count", [50, 100_000])
@pytest.mark.parametrize("zeros", [(0, 1), (0, -1), (-2, -1)])
def test_prod_is_right_at_zeros_where_the_rest_overflows(width, count, zeros):
    data = np.full((count, width), 10, np.float32)
    data[list(zeros)] = 0
    grad = np.ones((1, width), np.float32)
    gradient, _ = skatter.segment_reduce_backward(grad, data, offsets=[0, count], reduce="prod")
    assert not gradient.any()


@pytest.mark.parametrize("dtype", ["datetime64[s]", "S2"])
def test_passthrough_takes_what_assign_takes(dtype):
    grad = np.array([1, 2]).astype(dtype)
    grad_target, grad_updates = skatter.scatter_backward(
        grad, grad, [1, 1], grad, rule="passthrough"
    )
    np.testing.assert_array_equal(grad_target, grad, strict=True)
    np.testing.assert_array_equal(grad_updates, grad[[1, 1]], strict=True)
    with pytest.raises(TypeError, match="target"):
        skatter.scatter_backward(grad, grad, [1, 1], grad)
