"""The kinds of work that libraries are raced on: one class of inputs per operation."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from benchmarks.arrays import Array, aligned


class Problem(Protocol):
    @property
    def bytes_moved(self) -> int:
        """The least traffic that does the work: each input read and each output written once."""

    def check(self, result: Array, expected: Array) -> None:
        """Raises AssertionError unless the two are answers to the same question."""


@dataclass(frozen=True)
class SegmentReduce:
    """Reduces `data`, or `data[rows]`, over CSR segments.

    A peer may take the segments in any form that it prefers. Deriving that form is not timed.
    """

    reduce: Literal["sum", "mean", "max"]
    data: Array
    offsets: Array
    rows: Array | None = None

    @property
    def num_segments(self) -> int:
        return len(self.offsets) - 1

    @property
    def out_shape(self) -> tuple[int, ...]:
        return (self.num_segments, *self.data.shape[1:])

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def ids(self) -> Array:
        return aligned(np.repeat(np.arange(self.num_segments), self.lengths))

    @cached_property
    def divisors(self) -> Array:
        """What turns the sums into means."""
        shape = (-1,) + (1,) * (self.data.ndim - 1)
        return aligned(np.maximum(self.lengths, 1).reshape(shape), self.data.dtype)

    @cached_property
    def matrix_values(self) -> Array:
        """The values of the CSR matrix whose product with `data` is the sum or the mean."""
        scales = 1 / self.divisors if self.reduce == "mean" else np.ones_like(self.divisors)
        return aligned(np.repeat(scales, self.lengths))

    @property
    def bytes_moved(self) -> int:
        inputs = sum(x.nbytes for x in (self.data, self.offsets, self.rows) if x is not None)
        return inputs + math.prod(self.out_shape) * self.data.itemsize

    def check(self, result: Array, expected: Array) -> None:
        # Libraries disagree on what an empty segment gives, and none should pay to convert it.
        filled = self.lengths > 0
        # They also add in different orders.
        tolerance = 0 if self.reduce == "max" else 1e-4
        np.testing.assert_equal(result.shape, expected.shape)
        np.testing.assert_allclose(
            result[filled], expected[filled], tolerance, tolerance, equal_nan=False, strict=True
        )
