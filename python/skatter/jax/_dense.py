"""The operations that have neither an index nor a backward kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jax import Array

from skatter.jax._indexing import Gather
from skatter.jax._operation import Batch, Operation, OutOfRange, UniqueOrder, like
from skatter.jax._primitives import first, forward
from skatter.jax._xla import Arrays


@dataclass(frozen=True, kw_only=True)
class Transpose(Operation):
    variables = ("data",)

    function: str = "transpose"
    perm: tuple[int, ...]
    conjugate: bool

    def results(self, x: Arrays) -> Arrays:
        return {"out": like(x["data"], [x["data"].shape[axis] for axis in self.perm])}

    def is_linear(self) -> bool:
        return True

    def has_backward_kernel(self) -> bool:
        return False

    def tangent(self, x: Arrays, t: Arrays) -> Array:
        moved = jnp.transpose(t["data"], self.perm)
        return moved.conj() if self.conjugate else moved

    def batched(self, batch: Batch) -> Transpose:
        batch.put("data")
        return replace(self, perm=(0, *(axis + 1 for axis in self.perm)))


@dataclass(frozen=True, kw_only=True)
class Unique(Operation):
    variables = ("data",)

    function: str = "unique"
    order: UniqueOrder = UniqueOrder.sorted
    axis: int | None
    return_index: bool = False
    return_inverse: bool = False
    return_counts: bool = False
    fill_value: tuple[int, ...] | None = None

    def results(self, x: Arrays) -> Arrays:
        data = x["data"]
        items = (math.prod(data.shape) if self.axis is None else data.shape[self.axis],)
        values, inverse = (items, data.shape) if self.axis is None else (data.shape, items)
        shapes = {"index": items, "inverse": inverse, "counts": items, "count": ()}
        wanted = [k for k in shapes if getattr(self, f"return_{k}", True)]
        return {"out": like(data, values)} | {k: like(data, shapes[k], jnp.int64) for k in wanted}

    def has_backward_kernel(self) -> bool:
        return False

    def tangent(self, x: Arrays, t: Arrays) -> Array:
        """Each value is its first occurrence, and the padding is constant."""
        index = forward(replace(self, return_index=True), jax.lax.stop_gradient(dict(x)))[1]
        gather = Gather(function="gather", axis=self.axis or 0, out_of_range=OutOfRange.drop)
        return first(
            gather, data=t["data"].ravel() if self.axis is None else t["data"], index=index
        )
