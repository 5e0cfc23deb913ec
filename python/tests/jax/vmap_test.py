"""vmap gives each example's own bits, and shard_map each shard's."""

import itertools
from functools import partial

import jax
import numpy as np
import pytest
from jax_calls import CALLS, IDS, ROWS, assert_same

import skatter
import skatter.jax as sj

jax.config.update("jax_num_cpu_devices", 2)


def stacked(results):
    return jax.tree.map(lambda *each: np.stack(each), *results)


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_any_operands_may_have_the_batch(call):
    def with_gradients(x):
        values = {k: x[k] for k in call.values}
        result, pull = jax.vjp(lambda at: call.first(sj, x | at), values)
        return call.run(sj, x), pull(result)

    examples = [call.operands(np.float32, seed) for seed in range(3)]
    one = jax.jit(with_gradients)
    names = list(examples[0])
    for batched in {*itertools.combinations(names, 1), tuple(call.indices or names), tuple(names)}:
        own = [{k: x[k] for k in batched} for x in examples]
        last = jax.tree.map(lambda x: np.moveaxis(x, 0, -1), stacked(own))
        found = jax.jit(jax.vmap(lambda x: with_gradients(examples[0] | x), -1))(last)
        assert_same(found, stacked([one(examples[0] | x) for x in own]))


# MindSpore's tests of ScatterUpdate under vmap expect these results.
TABLE, UPDATES = np.float32([[0.1, 1, 2.2], [3, 4.3, 5.5]]), np.float32([[1, 0.1], [1.2, 1.3]])
UPDATED = np.float32([[1, 0.1, 2.2], [1.2, 1.3, 5.5]])


def test_over_indices():
    target = np.tile(np.arange(6, dtype=np.float32).reshape(2, 3), (3, 1, 1))
    index = np.int32([[[0, 1], [1, 1]], [[0, 1], [0, 1]], [[1, 1], [1, 0]]])
    updates = np.float32([[1, 2], [3, 4]])[..., None].repeat(3, -1)
    expected = np.float32([[1, 4], [3, 4], [4, 3]])[..., None].repeat(3, -1)
    assert_same(jax.vmap(sj.scatter, (0, 0, None))(target, index, updates), expected)


def test_over_updates():
    assert_same(jax.vmap(sj.scatter, (0, None, 0))(TABLE, np.int32([0, 1]), UPDATES), UPDATED)


def test_nested():
    twice = jax.vmap(jax.vmap(sj.scatter, (0, None, 0)), (0, None, 0))
    found = twice(np.stack([TABLE] * 2), np.int32([0, 1]), np.stack([UPDATES] * 2))
    assert_same(found, np.stack([UPDATED] * 2))


def test_a_batch_of_graphs_is_one_call_on_one_table():
    def aggregate(table, ids, rows):
        return sj.segment_reduce(table, ids, rows=rows, num_segments=4)

    batch = np.zeros((5, 7)), np.array([IDS] * 3), np.array([ROWS] * 3)
    program = str(jax.make_jaxpr(jax.vmap(aggregate, (None, 0, 0)))(*batch))
    assert "scan" not in program
    assert "[15,7]" not in program
    assert "[3,5,7]" not in program


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_id_cannot_reach_another_examples_segments():
    each = jax.vmap(partial(sj.segment_reduce, num_segments=2))
    with pytest.raises((jax.errors.JaxRuntimeError, IndexError), match=r"is 2, outside .*\[0, 2\)"):
        (
            each(np.ones((2, 2)), np.array([[0, 2], [0, 1]])).block_until_ready(),
            skatter.synchronize(),
        )


def test_an_empty_batch():
    each = jax.vmap(partial(sj.segment_reduce, num_segments=2))
    assert each(np.ones((0, 3, 4)), np.zeros((0, 3), int)).shape == (0, 2, 4)


@pytest.mark.parametrize("reduce", ["sum", "max", "var"])
@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_shard_map_over_a_batch_with_a_shared_table(reduce, axis_type):
    def losses(table, ids):
        def one(own):
            return (
                sj.segment_reduce(table, own, rows=ROWS, reduce=reduce, num_segments=4) ** 2
            ).sum()

        return jax.vmap(one)(ids)

    def derivatives(function, table, ids):
        total = lambda at: function(at, ids).sum()  # noqa: E731
        return jax.value_and_grad(total)(table), jax.jvp(jax.grad(total), [table], [table])

    table, ids = np.linspace(1, 2, 10).reshape(5, 2), np.array([np.roll(IDS, i) for i in range(4)])
    expected = jax.jit(partial(derivatives, losses))(table, ids)
    mesh = jax.make_mesh(
        (2,), ("batch",), (jax.sharding.AxisType[axis_type],), devices=jax.devices("cpu")
    )
    with jax.set_mesh(mesh):
        sharded = jax.shard_map(
            losses, in_specs=(jax.P(), jax.P("batch")), out_specs=jax.P("batch")
        )
        found = jax.jit(partial(derivatives, sharded))(table, jax.device_put(ids, jax.P("batch")))
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-12), found, expected)


@pytest.mark.parametrize("call", CALLS[5::2], ids=str)
def test_a_batch_that_is_split_over_devices(call):
    def hessian_product(x):
        values = {k: x[k] for k in call.values}
        gradient = jax.grad(lambda at: (call.first(sj, x | at) ** 2).sum())
        return jax.jvp(gradient, [values], [values])

    batch = stacked([call.operands(seed=seed) for seed in range(2)])
    expected = jax.jit(jax.vmap(hessian_product))(batch)
    explicit = (jax.sharding.AxisType.Explicit,)
    with jax.set_mesh(jax.make_mesh((2,), ("batch",), explicit, devices=jax.devices("cpu"))):
        found = jax.jit(jax.vmap(hessian_product))(jax.device_put(batch, jax.P("batch")))
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-12), found, expected)
    assert {x.sharding.spec[0] for x in jax.tree.leaves(found)} == {"batch"}


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_sharded_operands_outside_shard_map(axis_type):
    mesh = jax.make_mesh(
        (2,), ("edges",), (jax.sharding.AxisType[axis_type],), devices=jax.devices("cpu")
    )
    data, ids = np.arange(6.0), np.array(IDS)
    with jax.set_mesh(mesh):
        total = lambda x, i: (sj.segment_sum(x, i, 4) ** 2).sum()  # noqa: E731
        found = jax.jit(jax.grad(total))(*jax.device_put((data, ids), jax.P("edges")))
    assert_same(found, 2 * skatter.segment_reduce(data, ids)[ids])
