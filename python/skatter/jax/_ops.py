"""The functions of jax.ops, with its signatures and habits."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import concrete_or_error
from jax.lax import GatherScatterMode

from skatter.jax._arguments import index
from skatter.jax._functions import segment_reduce


def _identity(reduce: str, dtype: Any) -> Any:
    """Returns what jax.ops gives an empty segment, where that differs from skatter's default."""
    if reduce not in ("min", "max"):
        return None
    if dtype.kind == "b":
        return reduce == "min"
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if reduce == "min" else np.iinfo(dtype).min
    if not jnp.issubdtype(dtype, jnp.floating):
        return None  # The call itself refuses such a dtype.
    return np.inf if reduce == "min" else -np.inf


def _segment_function(reduce: str) -> Callable[..., Array]:
    def function(
        data: Any,
        segment_ids: Any,
        num_segments: int | None = None,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        bucket_size: int | None = None,
        mode: GatherScatterMode | str | None = None,
        out_sharding: Any = None,
    ) -> Array:
        if num_segments is None:
            context = f"segment_{reduce}() needs num_segments for traced ids."
            num_segments = int(concrete_or_error(np.asarray, segment_ids, context).max()) + 1
        data, ids = jnp.asarray(data), index(segment_ids, "segment_ids")
        entries = jnp.broadcast_to(data, ids.shape + data.shape[1:])
        clips = GatherScatterMode.from_any(mode) == GatherScatterMode.CLIP
        result: Array = segment_reduce(
            entries.reshape(ids.size, *data.shape[1:]),
            ids.ravel(),
            reduce=reduce,
            num_segments=num_segments,
            empty_value=_identity(reduce, data.dtype),
            out_of_range="clamp" if clips and num_segments > 0 else "drop",
        )
        return result if out_sharding is None else jax.sharding.reshard(result, out_sharding)

    function.__name__ = function.__qualname__ = f"segment_{reduce}"
    function.__doc__ = f"""As `jax.ops.segment_{reduce}`, with the same bits on every device.

    An id that is out of range is dropped, unless `mode` is "clip". The result does not depend on
    `indices_are_sorted`, `unique_indices` or `bucket_size`, since sorted ids are detected and long
    segments are always reduced in blocks.
    """
    return function


segment_sum = _segment_function("sum")
segment_prod = _segment_function("prod")
segment_min = _segment_function("min")
segment_max = _segment_function("max")
