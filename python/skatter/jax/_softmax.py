"""The two softmaxes. Their rules for derivatives get the output in place of the input."""

from __future__ import annotations

from dataclasses import dataclass, replace

import jax.numpy as jnp
from jax import Array

from skatter.jax._dense import Unique
from skatter.jax._indexing import Gather
from skatter.jax._operation import Batch, CooOrder, Operation, like, share_of, widened
from skatter.jax._primitives import first, forward
from skatter.jax._segments import Groups, Segmented
from skatter.jax._xla import Arrays


def _tangent(groups: Groups, output: Array, change: Array, log: bool) -> Array:
    shares = jnp.exp(widened(output)) if log else widened(output)
    change = widened(change)
    centred = change - groups.spread(groups.reduce(share_of(shares, change)))
    if not log:
        return share_of(shares, centred).astype(output.dtype)
    # The shares of a segment come to 1, but to 0 where it is all -inf or is no segment.
    return jnp.where(groups.spread(groups.reduce(shares)) < 0.5, 0, centred).astype(output.dtype)


@dataclass(frozen=True, kw_only=True)
class SegmentSoftmax(Segmented):
    variables = ("data",)
    differentiates_by_result = True

    function: str = "segment_softmax"
    log: bool

    def results(self, x: Arrays) -> Arrays:
        return {"out": like(x["data"])}

    def tangent(self, x: Arrays, t: Arrays) -> Array:
        entries = x["data"].shape[self.axis]
        groups = self.groups(x, entries)
        if self._is_mostly_empty(entries):
            # An id's place among the distinct ids tells the groups apart with far fewer numbers.
            _, places, _ = forward(Unique(axis=None, return_inverse=True), {"data": groups.ids})
            groups = Groups(jnp.where(groups.ids < 0, -1, places), entries, self.axis)
        return _tangent(groups, x["data"], t["data"], self.log)

    def batched(self, batch: Batch) -> Segmented | None:
        if "ids" in batch.batched and self._is_mostly_empty(batch.shapes["ids"][0]):
            return None
        return super().batched(batch)

    def _is_mostly_empty(self, entries: int) -> bool:
        """A softmax allows ids that lie far apart, so it must build nothing for each segment."""
        return self.num_segments > 16 * entries


@dataclass(frozen=True, kw_only=True)
class SparseSoftmax(Operation):
    variables = ("values",)
    differentiates_by_result = True

    function: str = "sparse_softmax"
    shape: tuple[int, ...]
    order: CooOrder
    log: bool
    return_permutation: bool
    check: bool

    def results(self, x: Arrays) -> Arrays:
        out = like(x["values"])
        permutation = like(out, out.shape[:1], jnp.int64)
        return {"out": out} | ({"permutation": permutation} if self.return_permutation else {})

    def tangent(self, x: Arrays, t: Arrays) -> Array:
        indices, change = x["indices"], t["values"]
        _, ids, _ = forward(Unique(axis=0, return_inverse=True), {"data": indices[:, :-1]})
        if self.order == CooOrder.sorted:
            zeros = {"indices": indices, "values": jnp.zeros(len(indices))}
            _, permutation = forward(replace(self, return_permutation=True), zeros)
            gather = Gather(function="gather")
            ids, change = (first(gather, data=a, index=permutation) for a in (ids, change))
        return _tangent(Groups(ids, len(ids), 0), x["values"], change, self.log)

    def batched(self, batch: Batch) -> SparseSoftmax | None:
        if "indices" in batch.batched or self.return_permutation:
            return None
        batch.put("values", 1)  # Each column is normalised by itself.
        batch.places["out"] = batch.places["values"]
        return self
