"""The arrays of a case. NumPy allocates them, so they have its alignment."""

import math
from functools import cache, cached_property
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from benchmarks.arrays import Array
from benchmarks.harness import Call
from benchmarks.random_calls.cases import Case
from benchmarks.workloads import PERIOD


@cache
def _normals(dtype: str) -> Array:
    values = np.random.default_rng(0).standard_normal(PERIOD)
    if dtype == "complex64":
        values = values + 1j * values[::-1]
    elif "int" in dtype:
        values = abs(30 * values)
    return values.astype(bfloat16 if dtype == "bfloat16" else dtype)


class Inputs:
    """Each array is made when it is first needed."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._rng = np.random.default_rng(0)

    def shape(self, slices: int) -> tuple[int, ...]:
        width = self.case.width
        return (slices,) if width == 1 else (width, slices) if self.case.axis else (slices, width)

    def values(self, shape: tuple[int, ...]) -> Array:
        size, normals = math.prod(shape), _normals(self.case.dtype)
        if size >= PERIOD:
            return np.resize(normals, shape)
        start = self._rng.integers(PERIOD - size)
        return normals[start : start + size].reshape(shape).copy()

    def _laid_out(self, array: Array) -> Array:
        if self.case.layout == "sliced":
            return np.concatenate([array, array[:, :3]], axis=1)[:, : array.shape[1]]
        return np.asfortranarray(array) if self.case.layout == "fortran" else array

    def _indices(self, shape: tuple[int, ...], axis: int = 0) -> Array:
        slots, order = self.case.slots, self.case.order
        if order == "zipf":
            # Its ranks follow 1/r, and a large prime spreads them over the slots.
            index = (slots ** self._rng.random(shape)).astype(np.int64) * 2654435761 % slots
        else:
            index = self._rng.integers(slots, size=shape)
        if order == "sorted" or self.case.offsets:
            index.sort(axis)
        return index.astype(self.case.index)

    @cached_property
    def index(self) -> Array:
        """The slot of each entry, or of each of its elements."""
        if "elements" in self.case.operation:
            return self._indices(self.shape(self.case.entries), self.case.axis)
        return self._indices((self.case.entries,))

    @cached_property
    def offsets(self) -> Array:
        return self.index.searchsorted(np.arange(self.case.slots + 1)).astype(self.case.index)

    def paying_for_ids(self, call: Call) -> Call:
        """A spelling by ids is timed making them, if skatter is given offsets."""
        if not self.case.offsets:
            return call
        segments = np.arange(self.case.slots, dtype=self.case.index)
        return lambda: (segments.repeat(np.diff(self.offsets)), call())[1]

    @cached_property
    def grid(self) -> tuple[int, int]:
        """The slots as two axes, for an index of tuples."""
        side = math.isqrt(self.case.slots)
        return -(-self.case.slots // side), side

    @cached_property
    def tuples(self) -> Array:
        return np.stack(np.divmod(self.index, self.grid[1]), axis=1)

    @cached_property
    def coordinates(self) -> Array:
        """Of a COO matrix that has a row for each slot, and a column for each entry."""
        columns = np.arange(self.case.entries, dtype=self.case.index)
        if self.case.order != "sorted":
            self._rng.shuffle(columns)
        return np.stack([self.index, columns], axis=1)

    @cached_property
    def rows(self) -> Array:
        """A second index, which is uniform."""
        bound = self.case.rows or self.case.slots
        return self._rng.integers(bound, size=self.case.entries, dtype=self.case.index)

    @cached_property
    def weights(self) -> Array:
        return self.values((self.case.entries,))

    @cached_property
    def table(self) -> Array:
        """A slice for each slot."""
        return self._new_table()

    @cached_property
    def other_table(self) -> Array:
        return self._new_table()

    def _new_table(self) -> Array:
        if "_nd" not in self.case.operation:
            return self._laid_out(self.values(self.shape(self.case.slots)))
        table = self._laid_out(self.values(self.shape(math.prod(self.grid))))
        return table.reshape(self.grid + table.shape[1:])

    @cached_property
    def where(self) -> tuple[Any, ...]:
        """The index as a subscript of the table."""
        if "_nd" in self.case.operation:
            return tuple(np.ascontiguousarray(self.tuples.T))
        others: Array | slice = slice(None)
        if "elements" in self.case.operation:
            others = np.expand_dims(np.arange(self.case.width), self.case.axis)
        elif self.case.width == 1:
            return (self.index,)
        return (others, self.index) if self.case.axis else (self.index, others)

    @cached_property
    def data(self) -> Array:
        """A slice for each entry, or for each row that the entries read."""
        if self.case.reduce == "assign":
            # Peers let any update of a slot win, so all of them are equal.
            return self._laid_out(np.ascontiguousarray(self.other_table[self.where]))
        return self._laid_out(self.values(self.shape(self.case.rows or self.case.entries)))

    @cached_property
    def keys(self) -> Array:
        """For `unique`: values or rows, of which about one for each slot is distinct."""
        if self.case.order == "one_hot":
            return np.eye(self.case.entries, self.case.width, dtype=self.case.dtype)
        if self.case.width > 1 or "float" in self.case.dtype:
            return self.table[self.index]
        spread = 1 if self.case.order == "sorted" else 2654435761
        return (self.index.astype(np.int64) * spread).astype(self.case.dtype)

    @cached_property
    def permuted(self) -> tuple[Array, tuple[int, ...]]:
        """For `transpose`: an array of 2 to 5 axes, and an order that moves some of them."""
        case = self.case
        rng = np.random.default_rng([case.entries, case.slots])
        shape, rest = [case.width], max(case.entries, case.slots)
        for _ in range(rng.integers(4)):
            shape.append(max(round(rest ** rng.uniform(0, 0.6)), 2))
            rest = max(rest // shape[-1], 2)
        shape.append(rest)
        while (np.diff(perm := rng.permutation(len(shape))) == 1).all():
            pass
        return self.values(tuple(rng.permutation(shape).tolist())), tuple(perm.tolist())

    @cached_property
    def grad(self) -> Array:
        """Of the forward call's result."""
        operation = self.case.operation
        if operation.startswith("scatter"):
            return self.values(self.table.shape)
        if operation == "gather_dot":
            return self.values((self.case.entries,))
        is_reduced = operation == "segment_reduce"
        return self.values(self.shape(self.case.slots if is_reduced else self.case.entries))
