"""scatter, scatter_elements and scatter_nd."""

import numpy as np
import pytest
from support import DTYPES, assert_same

import skatter

UFUNCS = {
    "sum": np.add,
    "add": np.add,
    "sub": np.subtract,
    "prod": np.multiply,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "amin": np.minimum,
    "max": np.maximum,
    "amax": np.maximum,
}


@pytest.mark.parametrize("reduce", UFUNCS)
def test_small_groups_equal_numpy(reduce):
    random = np.random.default_rng(0)
    target = random.normal(size=(4, 9))
    index = random.integers(9, size=(2, 6))
    updates = random.normal(size=(4, 2, 6))
    result = skatter.scatter(target, index, updates, reduce=reduce, axis=1)
    UFUNCS[reduce].at(target, (slice(None), index), updates)
    assert_same(result, target)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_numbers_and_lists_take_the_dtype_of_the_target(dtype):
    target = np.zeros(3, dtype)
    assert_same(skatter.scatter(target, [2], 1), [0, 0, 1], dtype)
    assert_same(skatter.scatter(target, [1, 0], [1, 0], reduce="sum"), [0, 1, 0], dtype)
    assert not target.any()


@pytest.mark.parametrize("dtype", ["datetime64[s]", "S2", "U4"])
def test_assign_moves_any_dtype_of_a_fitting_width(dtype):
    target = np.array([1, 2, 3]).astype(dtype)
    updates = np.array([9]).astype(dtype)
    expected = np.array([1, 9, 3]).astype(dtype)
    assert_same(skatter.scatter(target, [1], updates), expected)
    assert_same(skatter.scatter(target, [1], updates, out=target), expected)
    with pytest.raises(TypeError, match="target"):
        skatter.scatter(target, [1], updates, reduce="sum")


def test_out():
    target = np.ones((3, 2), np.float32)
    out = np.empty((2, 3), np.float32).T
    assert skatter.scatter(target, [1], 2, reduce="sum", out=out) is out
    assert skatter.scatter(target, [1], 2, reduce="sum", out=target) is target
    assert_same(target, [[1, 1], [3, 3], [1, 1]], np.float32)
    assert_same(out, target)
    skatter.scatter(target[:], [0], 5, out=target)
    assert target[0, 0] == 5


def test_keywords():
    index = [-1, 7, 0]
    assert_same(
        skatter.scatter([9, 9], index, [1, 2, 3], wrap_negative=True, out_of_range="drop"), [3, 1]
    )
    plan = skatter.Plan(index, 2, out_of_range="clamp")
    assert_same(skatter.scatter([9, 9], plan, [1, 2, 3], reduce="mean", include_self=False), [2, 2])
    zeros = np.zeros((2, 2), int)
    assert_same(skatter.scatter(zeros, [1, 0], 1, axis=1, batch_dims=1), [[0, 1], [1, 0]])
    assert_same(skatter.scatter_elements(zeros, [[1], [0]], 1, axis=-1), [[0, 1], [1, 0]])
    assert_same(skatter.scatter_nd(zeros, [[1], [0]], 1, batch_dims=1), [[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("error", "match", "index", "updates", "keywords"),
    [
        (IndexError, r"index\[1\] is 2", [0, 2], 1, {}),
        (ZeroDivisionError, "updates", [0, 1], [2, 0], {"reduce": "div"}),
        (TypeError, "updates", [0], np.float32(1), {}),
        (ValueError, "updates", [0, 1], [1, 2, 3], {}),
        (ValueError, "reduce", [0], 1, {"reduce": "logsumexp"}),
        (ValueError, "include_self", [0], 1, {"include_self": False}),
    ],
)
def test_a_call_that_raises_writes_nothing(error, match, index, updates, keywords):
    target = np.array([8, 9])
    with pytest.raises(error, match=match):
        skatter.scatter(target, index, updates, out=target, **keywords)
    assert_same(target, [8, 9])


def test_a_read_only_target_cannot_be_out():
    target = np.zeros(2)
    target.flags.writeable = False
    with pytest.raises(ValueError, match="out is read-only"):
        skatter.scatter(target, [0], 1, out=target)
