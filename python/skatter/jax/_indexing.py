"""Gather, in its three forms, and what the other operations build from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from skatter.jax._operation import Batch, Operation, OutOfRange, Place, like
from skatter.jax._primitives import first
from skatter.jax._xla import Arrays


@dataclass(frozen=True, kw_only=True)
class WithIndex(Operation):
    wrap_negative: bool = False
    out_of_range: OutOfRange = OutOfRange.error
    check: bool = True

    def gather(self, data: Array, index: Array, form: str = "", **options: Any) -> Array:
        """Gathers with this call's index options."""
        own = {k: getattr(self, k) for k in ("wrap_negative", "out_of_range", "check")}
        return first(Gather(function=f"gather{form}", **own, **options), data=data, index=index)

    def number_slots(self, batch: Batch, name: str, extent: int) -> None:
        """Makes the examples' indices into one, for tables that lie end to end.

        The gather holds each value to its own example's range. A dropped one gets the first value
        past the end, which no option would wrap.
        """
        total = batch.size * extent
        numbers = jnp.arange(1, total + 1).reshape(batch.size, extent)
        found = self.gather(numbers, batch.each(name), axis=1, batch_dims=1)
        batch.operands[name] = jnp.where(found == 0, total, found - 1).ravel()

    def join_table(self, batch: Batch, table: str, index: str, axis: int) -> None:
        """Lays out a table and the index of its slices. A table that is shared is not repeated."""
        if table in batch.batched:
            batch.put(table, axis, end_to_end=True)
            self.number_slots(batch, index, batch.shapes[table][axis])
        else:
            batch.put(index, end_to_end=True)


def can_number(batch: Batch, *extents: int) -> bool:
    """Whether int32 has a value for each slot of all the examples."""
    return batch.size * max(extents) < 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Indexing(WithIndex):
    axis: int = 0
    batch_dims: int = 0

    @property
    def form(self) -> str:
        return "".join(self.function.partition("_")[1:])

    def entries_shape(self, table: tuple[int, ...], index: tuple[int, ...]) -> tuple[int, ...]:
        """Returns the shape of what the index selects."""
        batch = self.batch_dims
        if self.form == "_elements":
            return index
        if self.form == "_nd":
            return table[:batch] + index[batch:-1] + table[batch + index[-1] :]
        return table[: self.axis] + index[batch:] + table[self.axis + 1 :]

    def batched(self, batch: Batch) -> Indexing:
        """The batch becomes the table's first axis."""
        batch.put(self.variables[0])
        if self.form == "_elements":
            batch.put("index")
            return replace(self, axis=self.axis + 1)
        whole = replace(self, axis=self.axis + 1) if self.form == "" else self
        if "index" not in batch.batched:
            if self.form == "" and self.batch_dims == 0:
                return whole
            batch.operands["index"] = batch.operands["index"][None]
        return replace(whole, batch_dims=self.batch_dims + 1)


@dataclass(frozen=True, kw_only=True)
class Gather(Indexing):
    variables = ("data",)

    def results(self, x: Arrays) -> Arrays:
        return {"out": like(x["data"], self.entries_shape(x["data"].shape, x["index"].shape))}

    def is_linear(self) -> bool:
        return True

    def batched(self, batch: Batch) -> Indexing:
        if "data" in batch.batched:
            return super().batched(batch)
        # The examples share the table, and their indices become one.
        if self.form == "_elements":
            batch.put("index", self.axis, end_to_end=True)
            batch.places["out"] = batch.places["index"]
        else:
            batch.put("index", self.batch_dims)
            batch.places["out"] = Place(self.axis if self.form == "" else self.batch_dims)
        return self


@dataclass(frozen=True, kw_only=True)
class GatherDot(WithIndex):
    variables = ("a", "b")

    function: str = "gather_dot"

    def results(self, x: Arrays) -> Arrays:
        return {"out": like(x["a"], x["a_index"].shape + x["a"].shape[1:-1])}

    def is_bilinear(self) -> bool:
        return True

    def batched(self, batch: Batch) -> GatherDot | None:
        if not can_number(batch, batch.shapes["a"][0], batch.shapes["b"][0]):
            return None
        for table in self.variables:
            self.join_table(batch, table, f"{table}_index", 0)
        batch.places["out"] = Place(0, batch.shapes["a_index"][0])
        return self
