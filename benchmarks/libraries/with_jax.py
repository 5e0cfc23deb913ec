"""JAX's spellings. All are jitted, with int32 indices that are promised to be in bounds."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax.experimental import sparse

from benchmarks.arrays import Array, aligned
from benchmarks.harness import Call, Library, Spellings
from benchmarks.problems import SegmentReduce

jax.config.update("jax_platforms", "cpu")
# Handing a call to another thread only adds latency when the caller waits for it.
jax.config.update("jax_cpu_enable_async_dispatch", False)


def _jitted(function: Callable[..., jax.Array], *arrays: Array | None) -> Call:
    """Binds `arrays` as arguments, in place. XLA would fold them if they were constants."""
    arguments = jax.device_put(arrays, may_alias=True)
    compiled = jax.jit(function)
    return lambda: compiled(*arguments).block_until_ready()


def segment_reduce(p: SegmentReduce) -> Spellings:
    reduce = jax.ops.segment_max if p.reduce == "max" else jax.ops.segment_sum
    ids = aligned(p.ids, np.int32)
    rows = None if p.rows is None else aligned(p.rows, np.int32)

    def by_ids(
        data: jax.Array,
        ids: jax.Array,
        rows: jax.Array | None,
        divisors: jax.Array,
        *,
        promise_sorted: bool,
    ) -> jax.Array:
        entries = data if rows is None else data.at[rows].get(mode="promise_in_bounds")
        out = reduce(
            entries,
            ids,
            p.num_segments,
            indices_are_sorted=promise_sorted,
            mode="promise_in_bounds",
        )
        return out / divisors if p.reduce == "mean" else out

    def product(
        data: jax.Array, values: jax.Array, rows: jax.Array, offsets: jax.Array
    ) -> jax.Array:
        return sparse.BCSR((values, rows, offsets), shape=(p.num_segments, len(data))) @ data

    for name, promise in (("sorted", True), ("unsorted", False)):
        function = partial(by_ids, promise_sorted=promise)
        yield f"{reduce.__name__}, {name}", _jitted(function, p.data, ids, rows, p.divisors)
    if rows is not None and p.reduce != "max":
        offsets = aligned(p.offsets, np.int32)
        yield "BCSR product", _jitted(product, p.data, p.matrix_values, rows, offsets)


# JAX sizes its pool from the affinity mask.
LIBRARY = Library("JAX", jax.__version__, None, {SegmentReduce: segment_reduce})
