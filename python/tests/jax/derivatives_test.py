"""Derivatives of every order, in both modes."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from jax_calls import CALLS, IDS, assert_same

import skatter.jax as sj


def check(function, *arguments):
    # Each of the six checks is compiled once, which takes less time than its steps one by one.
    check_grads(jax.jit(function), arguments, order=2, modes=("fwd", "rev"), eps=1e-5)


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_to_second_order(call):
    x = call.operands()
    check(lambda values: call.first(sj, x | values), {k: x[k] for k in call.values})


@pytest.mark.parametrize("reduce", ["mean", "prod"])
def test_complex_terms(reduce):
    data = np.exp(1j * np.arange(6.0)) * np.arange(1, 7)
    check(partial(sj.segment_reduce, ids=IDS, num_segments=4, reduce=reduce), data)


def test_a_conjugate():
    check(partial(sj.transpose, conjugate=True), np.exp(1j * np.arange(6.0)).reshape(2, 3))


def test_the_hessian_of_a_product_with_zeros():
    def product(x):
        return sj.segment_reduce(x, offsets=[0, 3], reduce="prod")[0]

    for hessian in [jax.hessian(product), jax.jacfwd(jax.jacfwd(product))]:
        found = jax.jit(hessian)(np.array([0.0, 0.0, 5.0]))
        np.testing.assert_array_equal(found, [[0, 5, 0], [5, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize("reduce", ["max", "prod", "logsumexp", "std"])
def test_nan_in_padding_reaches_no_derivative(reduce):
    def total(x):
        return sj.segment_reduce(x, [0, 0, 1], reduce=reduce, num_segments=1, out_of_range="drop")[
            0
        ]

    def derivatives(x):
        return jax.jacfwd(total)(x), jax.hessian(total)(x)

    found, expected = (jax.jit(derivatives)(np.array([1, 2, pad])) for pad in (np.nan, 7.0))
    jax.tree.map(np.testing.assert_array_equal, found, expected)


def test_a_masked_term_reaches_no_derivative_by_the_weights():
    def derivatives(data, weights):
        def total(at):
            return sj.segment_reduce(data, offsets=[0, len(at)], weights=at, reduce="logsumexp")[0]

        twice = jax.hessian(total), jax.jacrev(jax.jacfwd(total))
        return jax.jit(lambda at: [f(at) for f in (jax.jacfwd(total), *twice)])(weights)

    found = derivatives(np.array([1, 2, -np.inf]), np.array([2.0, 3, 4]))
    for masked, absent in zip(found, derivatives([1.0, 2], np.array([2.0, 3])), strict=True):
        np.testing.assert_allclose(masked, np.pad(absent, (0, 1)))


@pytest.mark.parametrize("call", {call.function: call for call in CALLS[::-1]}.values(), ids=str)
def test_numpy_tangents_beside_traced_indices(call):
    x = call.operands()
    values = {k: x.pop(k) for k in call.values}

    def tangent(indices, t):
        return jax.jvp(lambda at: call.first(sj, indices | at), [values], [t])[1]

    found = jax.jit(partial(tangent, t=values))(x)
    np.testing.assert_allclose(found, jax.jit(tangent)(x, values))


@pytest.mark.parametrize("num_segments", [2**29, 2**40])
def test_a_softmax_builds_nothing_for_each_segment(num_segments):
    def hessians(ids, count):
        softmax = partial(sj.segment_softmax, num_segments=count, out_of_range="drop")
        hessian = jax.hessian(lambda x, own: softmax(x, own) @ x)
        return jax.vmap(hessian, (None, 0))(np.arange(6.0), ids)

    near = np.int32([IDS, [1, -1, 1, 0, -1, 0]])
    far = near * 2**27
    compiled = jax.jit(partial(hessians, count=num_segments)).lower(far).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2**24
    np.testing.assert_allclose(compiled(far), jax.jit(partial(hessians, count=4))(near), atol=1e-12)


@pytest.mark.parametrize("derivative", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize(("rule", "shares"), [("exact", [0, 0.5, 0.5]), ("first", [0, 1, 0])])
def test_the_rule_for_ties(derivative, rule, shares):
    maximum = partial(sj.segment_reduce, offsets=[0, 3], reduce="max", rule=rule)
    assert derivative(maximum)(np.array([2.0, 8, 8])).tolist() == [shares]


@pytest.mark.parametrize("derivative", [jax.jacfwd, jax.jacrev])
def test_passthrough(derivative):
    assign = partial(sj.scatter, np.zeros(2), [1, 1], rule="passthrough")
    assert derivative(assign)(np.ones(2)).tolist() == [[0, 0], [1, 1]]


def test_a_linear_call_can_be_transposed():
    gather = partial(sj.gather, index=[2, 0, 2])
    (found,) = jax.linear_transpose(gather, np.zeros(3))(np.array([1.0, 2, 4]))
    assert_same(found, np.array([2.0, 0, 5]))


def test_layers_under_scan_and_checkpoint():
    def loss(aggregate, x):
        layer = jax.checkpoint(lambda h, _: (jnp.tanh(aggregate(h[::-1], np.array(IDS), 6)), None))
        return jax.lax.scan(layer, x, length=3)[0].sum()

    x = np.linspace(-1, 1, 12).reshape(6, 2)
    ours, theirs = (jax.grad(partial(loss, f))(x) for f in (sj.segment_sum, jax.ops.segment_sum))
    np.testing.assert_allclose(ours, theirs)


def test_the_gradient_of_a_sum_does_not_compute_the_terms():
    def loss(x):
        return sj.segment_reduce(x[0] * jnp.full((6, 100_000), x[1]), IDS, num_segments=4).sum()

    lowered = jax.jit(jax.grad(loss)).lower(np.ones(2)).as_text()
    assert 'tensors = "-data ids grad' in lowered
