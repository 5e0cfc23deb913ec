"""The kinds of work that libraries are raced on: one class of inputs per operation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from benchmarks.arrays import Array, aligned, empty_beside, namespace, repeat, running_max


class MismatchError(Exception):
    """Two contenders gave different results."""


class Problem(ABC):
    @property
    @abstractmethod
    def bytes_moved(self) -> int:
        """The least traffic that does the work: each input read and each output written once."""

    @abstractmethod
    def reset(self) -> None:
        """Undoes the calls so far, so that nobody passes the check on another's result."""

    @abstractmethod
    def check(self, result: Any, expected: Any) -> None:  # noqa: ANN401
        """Raises MismatchError unless a peer's result and skatter's answer the same question."""


class ProblemWithOutput(Problem):
    """A problem with one result. All who take a ready output share `out`."""

    @property
    @abstractmethod
    def inputs(self) -> tuple[Array, ...]:
        """The values, which have the output's dtype, and then the other inputs."""

    @property
    @abstractmethod
    def out_shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def compare(self, result: Array, expected: Array) -> None:
        """As `check`, for arrays of the right shape and dtype."""

    @cached_property
    def out(self) -> Array:
        return empty_beside(self.inputs[0], self.out_shape)

    @property
    def bytes_moved(self) -> int:
        return sum(x.nbytes for x in (*self.inputs, self.out))

    def reset(self) -> None:
        self.out.view(namespace(self.out).uint8)[...] = 0xFF  # NaN in every float type.

    def check(self, result: Array, expected: Array) -> None:
        for x in (result, expected):
            _require(x.shape == self.out_shape, f"a shape is {x.shape}, not {self.out_shape}")
            _require(x.dtype == self.out.dtype, f"a dtype is {x.dtype}, not {self.out.dtype}")
        self.compare(result, expected)


@dataclass(frozen=True)
class _InPlace(ProblemWithOutput):
    """Updates `out`, which starts as `target`.

    Timed calls go on from where the last one ended. That is safe for these reductions, under which
    values stay as they are or grow linearly; products would overflow or turn subnormal.
    """

    reduce: Literal["assign", "sum", "max"]
    target: Array
    index: Array
    updates: Array
    axis: Literal[0, 1] = 0

    @property
    def inputs(self) -> tuple[Array, ...]:
        return self.updates, self.index

    @property
    def out_shape(self) -> tuple[int, ...]:
        return self.target.shape

    @property
    def bytes_moved(self) -> int:
        return super().bytes_moved + (0 if self.reduce == "assign" else self.target.nbytes)

    def reset(self) -> None:
        self.out[...] = self.target

    def compare(self, result: Array, expected: Array) -> None:
        (_same_sums if self.reduce == "sum" else _same_bits)(result, expected)


@dataclass(frozen=True)
class Scatter(_InPlace):
    """Combines `updates[k]` into row `index[k]`, where rows are the slices along `axis`."""

    def compare(self, result: Array, expected: Array) -> None:
        if self.reduce != "assign":
            super().compare(result, expected)
            return
        # Some peers let any update of a row win, and their threads may even mix two in one row.
        # So a contested row is judged by its last element, which one of its updates must supply.
        xp = namespace(result)
        result, expected, updates = (
            x.swapaxes(0, self.axis) for x in (result, expected, self.updates)
        )
        contested = xp.bincount(self.index, minlength=len(result)) > 1
        _same_bits(result[~contested], expected[~contested])
        offered = updates.reshape(len(self.index), -1)[:, -1]
        for x in (result, expected):
            winners = x.reshape(len(x), -1)[self.index, -1] == offered
            won = xp.bincount(self.index[winners], minlength=len(x)) > 0
            _require(bool(won[contested].all()), "a row holds none of its updates")


@dataclass(frozen=True)
class ScatterElements(_InPlace):
    """Combines each element into the place that `index` gives it along `axis`."""


@dataclass(frozen=True)
class _Segments(ProblemWithOutput):
    """A peer may take CSR segments in any form that it prefers. Deriving that form is not timed."""

    data: Array
    offsets: Array

    @property
    def inputs(self) -> tuple[Array, ...]:
        return self.data, self.offsets

    @property
    def num_segments(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def ids(self) -> Array:
        segments = namespace(self.offsets).arange(self.num_segments, device=self.offsets.device)
        return aligned(repeat(segments, self.lengths))


@dataclass(frozen=True)
class SegmentReduce(_Segments):
    """Reduces `data`, or `data[rows]`, over segments."""

    reduce: Literal["sum", "mean", "max"]
    rows: Array | None = None

    @property
    def inputs(self) -> tuple[Array, ...]:
        return super().inputs if self.rows is None else (*super().inputs, self.rows)

    @property
    def out_shape(self) -> tuple[int, ...]:
        return (self.num_segments, *self.data.shape[1:])

    @cached_property
    def divisors(self) -> Array:
        """What turns the sums into means."""
        shape = (-1,) + (1,) * (self.data.ndim - 1)
        return aligned(self.lengths.clip(min=1).reshape(shape), self.data.dtype)

    @cached_property
    def matrix_values(self) -> Array:
        """The values of the CSR matrix whose product with `data` is the sum or the mean."""
        ones = namespace(self.divisors).ones_like(self.divisors)
        scales = ones / self.divisors if self.reduce == "mean" else ones
        return aligned(repeat(scales, self.lengths))

    def compare(self, result: Array, expected: Array) -> None:
        # Libraries disagree on what an empty segment gives, and none should pay to convert it.
        filled = self.lengths > 0
        (_same_bits if self.reduce == "max" else _same_sums)(result[filled], expected[filled])


@dataclass(frozen=True)
class SegmentSoftmax(_Segments):
    @property
    def out_shape(self) -> tuple[int, ...]:
        return self.data.shape

    def compare(self, result: Array, expected: Array) -> None:
        _same_probabilities(result, expected, int(self.lengths.max()))


@dataclass(frozen=True)
class SparseSoftmax(ProblemWithOutput):
    """Softmax over the last of three coordinates, in sorted order. No coordinate repeats.

    Peers are told whether the entries are sorted, and get `columns`. Finding the rows is timed.
    """

    indices: Array
    values: Array
    shape: tuple[int, int, int]
    is_sorted: bool

    @property
    def inputs(self) -> tuple[Array, ...]:
        return self.values, self.indices

    @property
    def out_shape(self) -> tuple[int, ...]:
        return self.values.shape

    @cached_property
    def columns(self) -> Array:
        """The coordinates as `[3, nnz]`."""
        return aligned(self.indices.T)

    def compare(self, result: Array, expected: Array) -> None:
        rows = self.columns[0] * self.shape[1] + self.columns[1]
        _same_probabilities(result, expected, int(namespace(rows).bincount(rows).max()))


@dataclass(frozen=True)
class Transpose(ProblemWithOutput):
    data: Array
    perm: tuple[int, ...]

    @property
    def inputs(self) -> tuple[Array, ...]:
        return (self.data,)

    @property
    def out_shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[axis] for axis in self.perm)

    def compare(self, result: Array, expected: Array) -> None:
        _same_bits(result, expected)


@dataclass(frozen=True)
class Gather(ProblemWithOutput):
    data: Array
    index: Array
    axis: Literal[0, 1] = 0

    @property
    def inputs(self) -> tuple[Array, ...]:
        return self.data, self.index

    @property
    def out_shape(self) -> tuple[int, ...]:
        return with_extent(self.data.shape, self.axis, len(self.index))

    def compare(self, result: Array, expected: Array) -> None:
        _same_bits(result, expected)


@dataclass(frozen=True)
class Unique(Problem):
    """The distinct values and the inverse: skatter's in first-seen order, a peer's in any."""

    data: Array

    @property
    def bytes_moved(self) -> int:
        return self.data.nbytes + 8 * len(self.data)  # The distinct values are few.

    def reset(self) -> None:
        """Every call allocates its results."""

    def check(self, result: tuple[Array, Array], expected: tuple[Array, Array]) -> None:
        _require(len(result[0]) == len(expected[0]), "the numbers of distinct values differ")
        for values, inverse in (result, expected):
            _same_bits(values[inverse], self.data)
        newest = running_max(expected[1])
        in_order = newest[0] == 0 and (newest[1:] - newest[:-1] <= 1).all()
        _require(bool(in_order), "skatter's values are not in first-seen order")


def with_extent(shape: tuple[int, ...], axis: int, extent: int) -> tuple[int, ...]:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def _same_bits(result: Array, expected: Array) -> None:
    bits = getattr(namespace(expected), f"int{8 * expected.itemsize}")
    _all_match(result.view(bits) == expected.view(bits), result, expected)


def _same_sums(result: Array, expected: Array) -> None:
    """Allows for another order of addition, and for peers that round to 16 bits at every step.

    Such errors follow the partial sums, for which the row's largest result stands in. The bound is
    far below what a lost update does to a row.
    """
    tolerance = 1e-4 if expected.itemsize >= 4 else 1 / 16
    xp = namespace(expected)
    result, expected = (
        xp.asarray(x, dtype=xp.float32).reshape(len(x), -1) for x in (result, expected)
    )
    bound = tolerance * (1 + xp.amax(abs(expected), axis=1, keepdims=True))
    _all_match((abs(result - expected) <= bound) & xp.isfinite(bound), result, expected)


def _same_probabilities(result: Array, expected: Array, longest: int) -> None:
    """Allows for peers that add up to `longest` terms one by one."""
    tolerance = 1e-4 + longest * 2**-24 if expected.itemsize >= 4 else 1 / 16
    _all_match(abs(result - expected) < tolerance * expected, result, expected)


def _all_match(matches: Array, result: Array, expected: Array) -> None:
    if not matches.all():
        matches = matches.reshape(-1)
        first = matches.view(namespace(matches).uint8).argmin()
        raise MismatchError(
            f"{(~matches).sum()} of {len(matches)} elements differ, "
            f"the first being {result.reshape(-1)[first]} against {expected.reshape(-1)[first]}"
        )


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise MismatchError(complaint)
