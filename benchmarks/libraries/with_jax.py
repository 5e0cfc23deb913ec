"""JAX's spellings. All are jitted, with int32 indices that are promised to be in bounds.

On a CPU, XLA sorts on one thread with a general comparator, so what needs a sort has no spelling
there. Nor has unique anywhere, since its values do not fit JAX's 32 bits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import sparse

from benchmarks.arrays import Array, narrowed
from benchmarks.harness import Call, Library, Spellings
from benchmarks.problems import (
    Gather,
    Scatter,
    ScatterElements,
    SegmentReduce,
    SegmentSoftmax,
    SparseSoftmax,
    Transpose,
)

# Handing a call to another thread only adds latency when the caller waits for it.
jax.config.update("jax_cpu_enable_async_dispatch", False)

TRUSTED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
SORTED: dict[str, Any] = {"mode": "promise_in_bounds", "indices_are_sorted": True}
METHODS = {"assign": "set", "sum": "add", "max": "max"}


def _adopt(array: Array) -> jax.Array:
    if isinstance(array, np.ndarray):
        return jax.device_put(array, may_alias=True)
    return jax.dlpack.from_dlpack(array)


def _jitted(function: Callable[..., jax.Array], *arrays: Array) -> Call:
    """Binds `arrays` as arguments, in place. XLA would fold them if they were constants."""
    arguments = [_adopt(array) for array in arrays]
    compiled = jax.jit(function)
    if not isinstance(arrays[0], np.ndarray):  # Calls on a device queue up, and the timer waits.
        return lambda: compiled(*arguments)
    return lambda: compiled(*arguments).block_until_ready()


def _donating(function: Callable[..., jax.Array], target: Array, *arrays: Array) -> Call:
    """As `_jitted`, but each call updates the last one's result in place, from `target` on."""
    waits = isinstance(target, np.ndarray)
    state = jnp.array(target if waits else _adopt(target))
    arguments = [_adopt(array) for array in arrays]
    compiled = jax.jit(function, donate_argnums=0)

    def call() -> jax.Array:
        nonlocal state
        state = compiled(state, *arguments)
        return state.block_until_ready() if waits else state

    return call


def _take(data: jax.Array, index: jax.Array) -> jax.Array:
    return data.at[index].get(**TRUSTED)


def _update(method: str, target: jax.Array, index: jax.Array, updates: jax.Array) -> jax.Array:
    return getattr(target.at[index], method)(updates, **TRUSTED)


def scatter(p: Scatter) -> Spellings:
    method = METHODS[p.reduce]
    index = narrowed(p.index)
    yield f"at[].{method}", _donating(partial(_update, method), p.target, index, p.updates)


def scatter_elements(p: ScatterElements) -> Spellings:
    method, other = METHODS[p.reduce], 1 - p.axis
    lines = jax.vmap(partial(_update, method), other, other)
    yield (
        f"vmap of at[].{method}",
        _donating(lines, p.target, narrowed(p.index), p.updates),
    )


def segment_reduce(p: SegmentReduce) -> Spellings:
    reduce = jax.ops.segment_max if p.reduce == "max" else jax.ops.segment_sum

    def by_ids(data: jax.Array, ids: jax.Array, divisors: jax.Array) -> jax.Array:
        out = reduce(data, ids, p.num_segments, **SORTED)
        return out / divisors if p.reduce == "mean" else out

    def product(
        data: jax.Array, values: jax.Array, rows: jax.Array, offsets: jax.Array
    ) -> jax.Array:
        return sparse.BCSR((values, rows, offsets), shape=(p.num_segments, len(data))) @ data

    if p.rows is None:
        yield reduce.__name__, _jitted(by_ids, p.data, narrowed(p.ids), p.divisors)
    elif p.reduce != "max":  # Taking the rows first is far behind.
        rows, offsets = narrowed(p.rows), narrowed(p.offsets)
        yield "BCSR product", _jitted(product, p.data, p.matrix_values, rows, offsets)


def _softmax(num_segments: int, data: jax.Array, ids: jax.Array) -> jax.Array:
    terms = jnp.exp(data - _take(jax.ops.segment_max(data, ids, num_segments, **SORTED), ids))
    return terms / _take(jax.ops.segment_sum(terms, ids, num_segments, **SORTED), ids)


def segment_softmax(p: SegmentSoftmax) -> Spellings:
    softmax = partial(_softmax, p.num_segments)
    yield "softmax by segment ops", _jitted(softmax, p.data, narrowed(p.ids))


def sparse_softmax(p: SparseSoftmax) -> Spellings:
    batches, rows, _ = p.shape

    def softmax(values: jax.Array, columns: jax.Array) -> jax.Array:
        return _softmax(batches * rows, values, columns[0] * rows + columns[1])

    def sorting_softmax(values: jax.Array, columns: jax.Array) -> jax.Array:
        ids, _, data = jax.lax.sort(
            (columns[0] * rows + columns[1], columns[2], values), num_keys=2
        )
        return _softmax(batches * rows, data, ids)

    if p.is_sorted:
        yield "softmax by segment ops", _jitted(softmax, p.values, narrowed(p.columns))
    elif not isinstance(p.values, np.ndarray):
        yield (
            "sort, softmax by segment ops",
            _jitted(sorting_softmax, p.values, narrowed(p.columns)),
        )


def transpose(p: Transpose) -> Spellings:
    yield "transpose", _jitted(lambda data: data.transpose(p.perm), p.data)


def gather(p: Gather) -> Spellings:
    yield "at[].get", _jitted(_take, p.data, narrowed(p.index))


# JAX sizes its pool from the affinity mask.
LIBRARY = Library(
    "JAX",
    jax.__version__,
    None,
    {
        Scatter: scatter,
        ScatterElements: scatter_elements,
        SegmentReduce: segment_reduce,
        SegmentSoftmax: segment_softmax,
        SparseSoftmax: sparse_softmax,
        Transpose: transpose,
        Gather: gather,
    },
)
