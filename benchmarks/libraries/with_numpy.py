"""NumPy's spellings. All run on one thread.

`ufunc.at` and `reduceat` have fast paths only for single elements, and are tens of times behind on
rows. Large problems that reduce rows have no spelling here.
"""

import math
from typing import Any

import numpy as np

from benchmarks.arrays import Array
from benchmarks.harness import Library, Spellings
from benchmarks.problems import (
    Gather,
    Scatter,
    ScatterElements,
    SegmentReduce,
    SegmentSoftmax,
    SparseSoftmax,
    Transpose,
    Unique,
)

# The most updates that are worth sending down the slow path of ufunc.at.
SLOW_PATH_ELEMENTS = 10_000


def _ufunc(reduce: str) -> np.ufunc:
    return np.maximum if reduce == "max" else np.add


def scatter(p: Scatter) -> Spellings:
    out, updates, ufunc = p.out, p.updates, _ufunc(p.reduce)
    where: Any = p.index if p.axis == 0 else (slice(None), p.index)

    def assign() -> Array:
        out[where] = updates
        return out

    def at() -> Array:
        ufunc.at(out, where, updates)
        return out

    if p.reduce == "assign":
        yield "index assignment", assign
    elif updates.ndim == 1 or updates.size <= SLOW_PATH_ELEMENTS:
        yield f"{ufunc.__name__}.at", at


def scatter_elements(p: ScatterElements) -> Spellings:
    ufunc = _ufunc(p.reduce)
    step = math.prod(p.out.shape[p.axis + 1 :])
    starts = np.arange(p.out.size).reshape(p.out.shape).take([0], p.axis)

    def at() -> Array:
        places = p.index if p.out.ndim == 1 else starts + (p.index if step == 1 else p.index * step)
        ufunc.at(p.out.ravel(), places.ravel(), p.updates.ravel())
        return p.out

    yield f"{ufunc.__name__}.at, flattened", at


def segment_reduce(p: SegmentReduce) -> Spellings:
    ufunc, out = _ufunc(p.reduce), p.out
    # reduceat refuses the empty segments at the end.
    starts = p.offsets[p.offsets < p.offsets[-1]]

    def reduceat() -> Array:
        ufunc.reduceat(p.data, starts, out=out[: len(starts)])
        return np.divide(out, p.divisors, out=out) if p.reduce == "mean" else out

    if p.data.ndim == 1 and p.rows is None:
        yield "reduceat", reduceat


def _softmax(data: Array, starts: Array, lengths: Array, out: Array) -> Array:
    """No segment may be empty."""
    np.subtract(data, np.maximum.reduceat(data, starts).repeat(lengths), out=out)
    np.exp(out, out=out)
    np.divide(out, np.add.reduceat(out, starts).repeat(lengths), out=out)
    return out


def segment_softmax(p: SegmentSoftmax) -> Spellings:
    filled = p.lengths > 0
    starts, lengths = p.offsets[:-1][filled], p.lengths[filled]
    if p.data.ndim == 1:
        yield "softmax by reduceat", lambda: _softmax(p.data, starts, lengths, p.out)


def sparse_softmax(p: SparseSoftmax) -> Spellings:
    batch, row, column = p.columns.astype(np.int64, copy=False)

    def softmax() -> Array:
        ids, values = batch * p.shape[1] + row, p.values
        lengths = np.bincount(ids)
        lengths = lengths[lengths > 0]
        if not p.is_sorted:
            values = values.take(np.argsort(ids * p.shape[2] + column))
        return _softmax(values, lengths.cumsum() - lengths, lengths, p.out)

    yield "softmax by reduceat", softmax


def transpose(p: Transpose) -> Spellings:
    def copy() -> Array:
        np.copyto(p.out, p.data.transpose(p.perm))
        return p.out

    yield "copyto", copy


def gather(p: Gather) -> Spellings:
    # The default mode, "raise", goes through a temporary.
    yield "take", lambda: p.data.take(p.index, axis=p.axis, out=p.out, mode="clip")


def unique(p: Unique) -> Spellings:
    yield "unique", lambda: np.unique(p.data, return_inverse=True, sorted=False)


LIBRARY = Library(
    "NumPy",
    np.__version__,
    None,
    {
        Scatter: scatter,
        ScatterElements: scatter_elements,
        SegmentReduce: segment_reduce,
        SegmentSoftmax: segment_softmax,
        SparseSoftmax: sparse_softmax,
        Transpose: transpose,
        Gather: gather,
        Unique: unique,
    },
)
