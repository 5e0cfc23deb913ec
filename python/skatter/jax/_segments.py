"""segment_reduce, and the grouping that it shares with segment_softmax."""

from __future__ import annotations

import struct
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from skatter.jax._indexing import WithIndex, can_number
from skatter.jax._operation import (
    EXTREMA,
    Batch,
    OutOfRange,
    Place,
    Reduce,
    Rule,
    jvp_of,
    like,
    share_of,
    widened,
)
from skatter.jax._primitives import first, gradients
from skatter.jax._products import products_of_others
from skatter.jax._xla import Arrays, Options


@dataclass(frozen=True)
class Groups:
    """The segment of each entry along an axis, or -1 for one that has none."""

    ids: Array
    count: int
    axis: int

    def reduce(self, terms: Array, reduce: Reduce = Reduce.sum, **options: Any) -> Array:
        return first(self.reduction(reduce, **options), data=terms, ids=self.ids)

    def reduction(self, reduce: Reduce, **options: Any) -> SegmentReduce:
        own: dict[str, Any] = {"num_segments": self.count, "axis": self.axis}
        return SegmentReduce(reduce=reduce, out_of_range=OutOfRange.drop, **own, **options)

    def spread(self, per_segment: Array) -> Array:
        """Gives each entry its segment's slice."""
        return self.reduction(Reduce.sum).gather(per_segment, self.ids, axis=self.axis)

    def align(self, per_entry: Array, rank: int) -> Array:
        """Adds the axes that make it broadcast against terms of this rank."""
        return jnp.expand_dims(per_entry, tuple(range(per_entry.ndim, rank - self.axis)))


@dataclass(frozen=True, kw_only=True)
class Segmented(WithIndex):
    num_segments: int
    axis: int = 0
    ids_sorted: bool = False

    def slots(self, index: Array, extent: int) -> Array:
        """Applies the index options, and gives -1 for a dropped entry. It checks nothing."""
        if extent > np.iinfo(index.dtype).max:
            index = index.astype(jnp.int64)
        if self.wrap_negative:
            index = jnp.where(index < 0, index + extent, index)
        if self.out_of_range == OutOfRange.clamp:
            return jnp.clip(index, 0, extent - 1)
        return jnp.where((index >= 0) & (index < extent), index, -1)

    def groups(self, x: Arrays, entries: int) -> Groups:
        if "ids" in x:
            return Groups(self.slots(x["ids"], self.num_segments), self.num_segments, self.axis)
        # An entry's segment follows from how many segments have started by then.
        count = SegmentReduce(reduce=Reduce.sum, num_segments=entries, out_of_range=OutOfRange.drop)
        ids = jnp.cumsum(first(count, data=jnp.ones_like(x["offsets"]), ids=x["offsets"])) - 1
        return Groups(jnp.where(ids < self.num_segments, ids, -1), self.num_segments, self.axis)

    def batched(self, batch: Batch) -> Segmented | None:
        has_heads = len(batch.shapes.get("weights", ())) > 1
        if batch.batched == {"data"} and not has_heads:
            batch.put("data")
            return replace(self, axis=self.axis + 1)

        # Otherwise the examples lie end to end, with their segments numbered in one run.
        extents = self.num_segments, batch.shapes["data"][self.axis]
        if batch.operands.keys() & {"offsets", "scale", "bias"} or not can_number(batch, *extents):
            return None
        batch.places["out"] = Place(
            self.axis, self.results(batch.example())["out"].shape[self.axis]
        )
        batch.entries = batch.shapes["ids"][0]
        self.number_slots(batch, "ids", self.num_segments)
        if "rows" in batch.operands:
            self.join_table(batch, "data", "rows", self.axis)
        else:
            batch.put("data", self.axis, end_to_end=True)
        if "weights" in batch.operands:
            batch.put("weights", end_to_end=True)
        return replace(self, num_segments=batch.size * self.num_segments, ids_sorted=False)


@dataclass(frozen=True, kw_only=True)
class SegmentReduce(Segmented):
    variables = ("data", "weights", "scale", "bias")

    function: str = "segment_reduce"
    reduce: Reduce
    rule: Rule = Rule.exact
    empty_value: tuple[int, ...] | None = None
    return_arg: bool = False
    correction: float = 0
    has_weights: bool = False
    gives_float32: bool = False

    def options(self) -> Options:
        # The handler takes only integers, so the correction travels as its bits.
        bits = struct.unpack("q", struct.pack("d", self.correction))
        return {**Segmented.options(replace(self, correction=0)), "correction": bits}

    def results(self, x: Arrays) -> Arrays:
        shape = list(x["data"].shape)
        shape[self.axis] = self.num_segments
        out = like(x["data"], shape, jnp.float32 if self.gives_float32 else None)
        return {"out": out} | ({"arg": like(out, dtype=jnp.int64)} if self.return_arg else {})

    def has_backward_kernel(self) -> bool:
        return not self.gives_float32

    def _adds(self) -> bool:
        return self.reduce in (Reduce.sum, Reduce.mean) and not self.gives_float32

    def is_linear(self) -> bool:
        return self._adds() and not self.has_weights

    def is_bilinear(self) -> bool:
        return self._adds() and self.has_weights

    def for_tangents(self) -> SegmentReduce:
        return replace(self, empty_value=None)

    def tangent(self, x: Arrays, t: Arrays) -> Array:
        if self.gives_float32:
            fused: Array = jvp_of(self._on_float32, x, t)
            return fused
        extent = x["data"].shape[self.axis]
        groups = self.groups(x, len(x["rows"]) if "rows" in x else extent)
        if "rows" in x:
            is_dropped = self.slots(x["rows"], extent) < 0
            groups = replace(groups, ids=jnp.where(is_dropped, -1, groups.ids))

        def terms_of(at: Arrays) -> Array:
            terms = widened(at["data"])
            if "rows" in at:
                terms = self.gather(terms, at["rows"], axis=self.axis)
            weights = groups.align(at["weights"], terms.ndim) if "weights" in at else 1
            # Padding may hold anything, and must not reach a derivative.
            is_kept, filler = groups.align(groups.ids >= 0, terms.ndim), 1.0
            if self.reduce == Reduce.logsumexp:
                # Nor may a masked term, whose derivative by its weight is infinite.
                is_kept, filler = is_kept & (terms * weights != -jnp.inf), -jnp.inf
            if "weights" in at:
                terms = jnp.where(is_kept, terms, 1) * jnp.where(is_kept, weights, 1)
            return jnp.where(is_kept, terms, filler)

        plain = groups.reduction(self.reduce, rule=self.rule, correction=self.correction)
        terms, changes = terms_of(x), jvp_of(terms_of, x, t)
        if self.reduce in EXTREMA:
            changes = share_of(_slopes(plain, jax.lax.stop_gradient(terms), groups.ids), changes)
        else:
            changes *= _slopes(plain, terms, groups.ids)
        return groups.reduce(changes).astype(x["data"].dtype)

    def _on_float32(self, x: Arrays) -> Array:
        """Makes the same call on the values that narrower data stands for."""
        others = {k: a for k, a in x.items() if k not in ("data", "scale", "bias")}
        table = x["data"].astype(jnp.float32)
        after = tuple(range(1, table.ndim - self.axis))
        if "scale" in x:
            table *= jnp.expand_dims(x["scale"], after)
        if "bias" in x:
            table += jnp.expand_dims(x["bias"], after)
        if "weights" in x:
            others["weights"] = x["weights"].astype(jnp.float32)
        return first(replace(self, gives_float32=False), data=table, **others)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _slopes(op: SegmentReduce, terms: Array, ids: Array) -> Array:
    """Returns the derivative of each term's segment by that term."""
    if jnp.iscomplexobj(terms):
        return _spelled_slopes(op, terms, ids)
    x = {"data": terms, "ids": ids}
    ones = jnp.ones_like(terms, shape=op.results(x)["out"].shape)
    return gradients(op, x, ones, ["data"])["data"]


@_slopes.defjvp
def _slopes_jvp(op: SegmentReduce, primals: Any, tangents: Any) -> Any:
    terms, ids = primals
    _, change = jax.jvp(lambda at: _spelled_slopes(op, at, ids), [terms], [tangents[0]])
    return _slopes(op, terms, ids), change


def _spelled_slopes(op: SegmentReduce, terms: Array, ids: Array) -> Array:
    """Returns the slopes by differentiable calls, which are slower than the kernel."""
    groups = Groups(ids, op.num_segments, op.axis)
    if op.reduce in EXTREMA:
        return jnp.zeros_like(terms)  # They are constant, which is all that a derivative sees.
    if op.reduce == Reduce.prod:
        return jnp.moveaxis(products_of_others(jnp.moveaxis(terms, op.axis, 0), ids), 0, op.axis)
    if op.reduce == Reduce.logsumexp:
        total = groups.spread(groups.reduce(terms, Reduce.logsumexp))
        return jnp.exp(jnp.where(terms == -jnp.inf, -jnp.inf, terms - total))

    deviations = terms - groups.spread(groups.reduce(terms, Reduce.mean))
    divisor = (groups.reduce(jnp.ones_like(terms)) - op.correction).clip(0)
    if op.reduce == Reduce.var:
        divisor /= 2
    else:
        divisor *= groups.reduce(terms, Reduce.std, correction=op.correction)
    inverse = jnp.where(divisor > 0, 1 / jnp.where(divisor > 0, divisor, 1), 0)
    return deviations * groups.spread(inverse)
