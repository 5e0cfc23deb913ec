"""The reductions var and std."""

import numpy as np
import pytest
from support import assert_same

from skatter import segment_reduce, segment_reduce_backward


def of_all(data, **options):
    return segment_reduce(data, offsets=[0, len(data)], **options)[0]


def test_a_shared_offset_does_not_cancel():
    assert of_all(4e9 + np.array([1.0, 2.0, 3.0]), reduce="var", correction=1) == 1


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
@pytest.mark.parametrize("length", [2, 256, 257, 70_000])
@pytest.mark.parametrize("kind", ["centred", "offset", "first is an outlier", "rising"])
def test_accuracy(dtype, tolerance, length, kind):
    data = np.random.default_rng(1).standard_normal((length, 3))
    data += {"offset": 1e5, "rising": np.arange(length)[:, None]}.get(kind, 0)
    data[0] += 1e4 * (kind == "first is an outlier")
    data = data.astype(dtype)
    exact = data.astype(np.longdouble).var(0, ddof=1)
    np.testing.assert_allclose(of_all(data, reduce="var", correction=1), exact, tolerance)
    np.testing.assert_allclose(of_all(data, reduce="std", correction=1), exact**0.5, tolerance)


def test_16_bits_are_squared_in_float32():
    assert of_all(np.float16([-60000, 60000]), reduce="std") == 60000


@pytest.mark.parametrize("reduce", ["var", "std"])
def test_equal_terms_have_no_spread_and_no_gradient(reduce):
    data = np.full(1000, 0.1, np.float32)
    assert of_all(data, reduce=reduce) == 0
    gradient, _ = segment_reduce_backward([1], data, offsets=[0, 1000], reduce=reduce)
    assert_same(gradient, np.zeros_like(data))


def test_too_few_entries_give_the_empty_value_and_no_gradient():
    data = [5.0, 1.0, 3.0]
    options = {"offsets": [0, 0, 1, 3], "reduce": "var", "correction": 1, "empty_value": -1}
    assert segment_reduce(data, **options).tolist() == [-1, -1, 2]
    assert segment_reduce_backward([1, 1, 1], data, **options)[0].tolist() == [0, -2, 2]


@pytest.mark.parametrize("data", [[np.inf], [1, np.inf], [np.nan, 1]])
def test_a_term_that_is_not_finite_gives_nan(data):
    assert np.isnan(of_all(np.array(data, float), reduce="var"))


@pytest.mark.parametrize(
    ("error", "message", "data", "options"),
    [
        (TypeError, "int64.*var", [1], {"reduce": "var"}),
        (ValueError, "correction.*var and std", [1.0], {"correction": 1}),
        (ValueError, "correction is -1", [1.0], {"reduce": "var", "correction": -1}),
        (ValueError, "correction is nan", [1.0], {"reduce": "std", "correction": np.nan}),
        (TypeError, "correction must be a real", [1.0], {"reduce": "var", "correction": "1"}),
    ],
)
def test_errors(error, message, data, options):
    with pytest.raises(error, match=message):
        of_all(data, **options)
