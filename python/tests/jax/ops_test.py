"""segment_sum and its relatives, beside those of jax.ops."""

import inspect
import itertools

import jax
import numpy as np
import pytest
from jax_calls import IDS, WILD, assert_same

import skatter.jax as sj

NAMES = ["segment_sum", "segment_prod", "segment_min", "segment_max"]


@pytest.mark.parametrize("name", NAMES)
def test_the_signature(name):
    ours, theirs = (inspect.signature(getattr(x, name)).parameters.values() for x in (sj, jax.ops))
    assert [(x.name, x.default, x.kind) for x in ours] == [
        (x.name, x.default, x.kind) for x in theirs
    ]


@pytest.mark.parametrize("mode", [None, "clip"])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [*itertools.product(NAMES, [np.float32, np.int32, np.uint8]), *((x, bool) for x in NAMES[2:])],
)
def test_bad_ids_and_empty_segments(name, dtype, mode):
    arguments = np.arange(12).reshape(6, 2).astype(dtype), np.array(WILD), 5
    assert_same(*(getattr(x, name)(*arguments, mode=mode) for x in (sj, jax.ops)))


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_with_ties(name):
    def gradient(library):
        total = lambda x: getattr(library, name)(x, np.array([0, 0, 0, 1, 5]), 2).sum()  # noqa: E731
        return jax.grad(total)(np.array([2.0, 2, 4, 1, 9]))

    if name == "segment_prod":  # JAX has no gradient of a product with repeated ids.
        assert gradient(sj).tolist() == [8, 8, 4, 1, 0]
    else:
        assert_same(gradient(sj), gradient(jax.ops))


@pytest.mark.parametrize("hint", ["indices_are_sorted", "unique_indices", "bucket_size"])
def test_hints_change_nothing(hint):
    arguments = np.arange(6.0), np.array(IDS)
    assert_same(sj.segment_sum(*arguments, **{hint: True}), jax.ops.segment_sum(*arguments))


def test_data_broadcasts_to_the_ids():
    arguments = np.ones(1), np.reshape(IDS, (2, 3))
    assert_same(sj.segment_sum(*arguments), jax.ops.segment_sum(*arguments))


def test_constant_ids_need_no_num_segments_under_jit():
    ids = jax.numpy.array(IDS)
    assert jax.jit(lambda x: sj.segment_sum(x, ids))(np.ones(6)).tolist() == [2, 0, 3, 1]


def test_traced_ids_need_num_segments():
    with pytest.raises(jax.errors.ConcretizationTypeError, match="num_segments"):
        jax.jit(sj.segment_sum)(np.ones(6), np.array(IDS))
