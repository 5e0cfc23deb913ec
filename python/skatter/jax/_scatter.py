"""Scatter, in its three forms."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jax import Array

from skatter.jax._indexing import Indexing
from skatter.jax._operation import (
    EXTREMA,
    Batch,
    OutOfRange,
    Reduce,
    Rule,
    jvp_of,
    like,
    share_of,
    widened,
)
from skatter.jax._primitives import first, gradients, tangent
from skatter.jax._segments import SegmentReduce
from skatter.jax._xla import Arrays


@dataclass(frozen=True, kw_only=True)
class Scatter(Indexing):
    variables = ("target", "updates")
    in_place = "target"

    reduce: Reduce
    include_self: bool
    rule: Rule

    def results(self, x: Arrays) -> Arrays:
        return {"out": like(x["target"])}

    def is_linear(self) -> bool:
        linear = Reduce.assign, Reduce.sum, Reduce.sub, Reduce.mean
        return self.reduce in linear and self.rule != Rule.passthrough

    def unread(self, needs: Collection[str]) -> Collection[str]:
        return self.variables if self.rule == Rule.passthrough else super().unread(needs)

    def tangent(self, x: Arrays, t: Arrays) -> Array:
        total = replace(self, reduce=Reduce.sum, include_self=True, rule=Rule.exact)
        if self.rule == Rule.passthrough:
            return tangent(total, x, t)
        shape = self.entries_shape(x["target"].shape, x["index"].shape)
        if self.reduce not in EXTREMA:
            product: Array = jvp_of(lambda at: self._as_product(at, shape), x, t)
            return product
        each = jax.lax.stop_gradient({**x, "updates": jnp.broadcast_to(x["updates"], shape)})
        shares = gradients(self, each, jnp.ones_like(x["target"]), list(t))
        return tangent(total, each, {k: share_of(shares[k], t[k]) for k in t})

    def _as_product(self, x: Arrays, shape: tuple[int, ...]) -> Array:
        """Spells prod or div as a segment product, with a segment for each element."""
        target, updates = widened(x["target"]), widened(jnp.broadcast_to(x["updates"], shape))
        numbers = jnp.arange(1, target.size + 1).reshape(target.shape)
        axes = {"axis": self.axis, "batch_dims": self.batch_dims}
        destinations = self.gather(numbers, x["index"], self.form, **axes)
        if self.reduce == Reduce.div:
            updates = 1 / jnp.where(destinations > 0, updates, 1)
        if not self.include_self:  # An element with updates leaves its own segment.
            zero = jnp.zeros((), numbers.dtype)
            numbers = first(self, target=numbers, index=x["index"], updates=zero)
        product = SegmentReduce(
            reduce=Reduce.prod, num_segments=target.size, out_of_range=OutOfRange.drop
        )
        terms = jnp.concatenate([target.ravel(), updates.ravel()])
        ids = jnp.concatenate([numbers.ravel(), destinations.ravel()]) - 1
        return first(product, data=terms, ids=ids).reshape(target.shape).astype(x["target"].dtype)

    def batched(self, batch: Batch) -> Indexing:
        if "updates" in batch.batched:
            # The batch has to stay first when the other axes broadcast.
            rank = len(self.entries_shape(batch.shapes["target"], batch.shapes["index"]))
            missing = range(1, 1 + rank - len(batch.shapes["updates"]))
            batch.operands["updates"] = jnp.expand_dims(batch.operands["updates"], tuple(missing))
            batch.put("updates")
        return super().batched(batch)
