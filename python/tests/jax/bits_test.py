"""skatter.jax gives plain skatter's bits, forwards and backwards."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax_calls import CALLS, assert_same

import skatter
import skatter.jax as sj

WITH_BACKWARD = [call for call in CALLS if hasattr(skatter, f"{call.function}_backward")]


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_under_jit(call, dtype):
    x = call.operands(dtype)
    assert_same(jax.jit(partial(call.run, sj))(x), call.run(skatter, x))


@pytest.mark.parametrize("call", WITH_BACKWARD, ids=str)
def test_gradients_are_the_backward_kernels(call):
    x = call.operands(np.float32)
    values = {k: x[k] for k in call.values}
    result = call.first(skatter, x)
    grad = np.random.default_rng(1).normal(size=result.shape).astype(np.float32)
    given = dict(x)
    if "softmax" in call.function:
        given["output"] = result
        del given[next(iter(values))]

    def backward(library, given):
        return getattr(library, f"{call.function}_backward")(grad, **given, **call.options)

    expected = backward(skatter, given)
    assert_same(jax.jit(partial(backward, sj))(given), expected)
    (found,) = jax.jit(lambda v: jax.vjp(lambda at: call.first(sj, x | at), v)[1](grad))(values)
    assert_same([found[k] for k in values], jax.tree.leaves(expected))


@pytest.mark.parametrize("reduce", ["sum", "max", "logsumexp"])
def test_a_call_that_is_large_enough_for_threads(reduce):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 32)).astype(np.float32)
    ids, rows = random.zipf(1.3, 100_000) % 3000, random.integers(3000, size=100_000)
    options = {"reduce": reduce, "num_segments": 3000, "rows": rows, "empty_value": 0}
    result, pull = jax.vjp(lambda at: sj.segment_reduce(at, ids, **options), x)
    assert_same(result, skatter.segment_reduce(x, ids, **options))
    assert_same(pull(x)[0], skatter.segment_reduce_backward(x, x, ids, **options)[0])


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.complex64])
def test_other_dtypes(dtype):
    target, updates = np.arange(3).astype(dtype), np.arange(1, 5).astype(dtype)
    expected = skatter.scatter(target, [0, 2, 2, 0], updates, reduce="prod")
    assert_same(sj.scatter(target, [0, 2, 2, 0], updates, reduce="prod"), expected)


def test_eight_bit_floats_can_be_moved():
    data = np.arange(4).astype(jnp.float8_e5m2)
    assert_same(sj.gather(data, [3, 1]), data[[3, 1]])
    with pytest.raises(TypeError, match="data"):
        sj.segment_reduce(data, offsets=[0, 4])


def test_bags_from_an_eight_bit_table():
    table = np.arange(12, dtype=np.uint8).reshape(3, 4)
    scale, bias = np.float32([0.1, 0.2, 0.3]), np.float32([1, 2, 3])
    options = {"offsets": [0, 3], "rows": [2, 0, 2], "dtype": "float32", "bias": bias}
    expected = skatter.segment_reduce(table, scale=scale, **options)
    result, pull = jax.vjp(lambda at: sj.segment_reduce(table, scale=at, **options), scale)
    assert_same(result, expected)
    assert_same(pull(np.ones_like(expected))[0], np.float32([6, 0, 76]))


def test_subnormals_are_kept_although_xla_flushes_them():
    data = np.full((200_000, 2), 1e-42, np.float32)
    ids = np.arange(len(data)) // 2
    expected = skatter.segment_reduce(data, ids)
    assert expected.min() > 0
    assert_same(jax.jit(partial(sj.segment_reduce, num_segments=100_000))(data, ids), expected)


def test_empty_arrays():
    data, none = np.zeros((0, 2), np.float32), np.zeros(0, int)
    assert_same(sj.segment_reduce(data, [], num_segments=2), np.zeros((2, 2), np.float32))
    assert_same(sj.gather(np.ones((3, 2), np.float32), none), data)
    assert_same(jax.grad(lambda x: sj.gather(x, none).sum())(np.ones(3)), np.zeros(3))
