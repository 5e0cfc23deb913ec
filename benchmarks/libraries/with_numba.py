"""The loops that an expert would write and compile with Numba. None checks an index."""

import numba
import numpy as np

from benchmarks.arrays import Array, aligned
from benchmarks.harness import Library, Spellings
from benchmarks.problems import Gather, Scatter, ScatterElements, SegmentReduce, SegmentSoftmax

# A sum may take its terms in any order, so that it can use vectors.
serial = numba.njit(fastmath={"reassoc"})
parallel = numba.njit(fastmath={"reassoc"}, parallel=True)


@serial
def _add_scalars(out: Array, index: Array, updates: Array) -> Array:
    for k in range(len(index)):
        out[index[k]] += updates[k]
    return out


@parallel
def _add_rows(out: Array, index: Array, updates: Array, threads: int) -> Array:
    """Each thread owns a range of the rows."""
    for thread in numba.prange(threads):
        first, last = len(out) * thread // threads, len(out) * (thread + 1) // threads
        for k in range(len(index)):
            if first <= index[k] < last:
                row, update = out[index[k]], updates[k]
                for j in range(len(row)):
                    row[j] += update[j]
    return out


@parallel
def _add_along_rows(out: Array, index: Array, updates: Array) -> Array:
    for i in numba.prange(len(index)):
        _add_scalars(out[i], index[i], updates[i])
    return out


@parallel
def _gather(out: Array, data: Array, index: Array) -> Array:
    for k in numba.prange(len(index)):
        row, source = out[k], data[index[k]]
        for j in range(len(row)):
            row[j] = source[j]
    return out


@parallel
def _mean_of_rows(out: Array, data: Array, offsets: Array, rows: Array) -> Array:
    for segment in numba.prange(len(out)):
        total, members = out[segment], rows[offsets[segment] : offsets[segment + 1]]
        total[:] = 0
        for member in members:
            term = data[member]
            for j in range(len(total)):
                total[j] += term[j]
        for j in range(len(total)):
            total[j] /= np.float32(max(len(members), 1))
    return out


@parallel
def _mean_of_scalars(out: Array, data: Array, offsets: Array) -> Array:
    for segment in numba.prange(len(out)):
        terms, total = data[offsets[segment] : offsets[segment + 1]], np.float32(0)
        for k in range(len(terms)):
            total += terms[k]
        out[segment] = total / np.float32(max(len(terms), 1))
    return out


@parallel
def _softmax(out: Array, data: Array, offsets: Array) -> Array:
    for segment in numba.prange(len(offsets) - 1):
        first, last = offsets[segment], offsets[segment + 1]
        greatest, total = np.float32(-np.inf), np.float32(0)
        for k in range(first, last):
            greatest = max(greatest, data[k])
        for k in range(first, last):
            out[k] = np.exp(data[k] - greatest)
            total += out[k]
        for k in range(first, last):
            out[k] /= total
    return out


def _unsigned(index: Array) -> Array:
    """Numba would wrap each signed index around, as Python does."""
    return aligned(index, np.uint32)


def scatter(p: Scatter) -> Spellings:
    if p.reduce != "sum" or p.out.dtype != np.float32 or p.axis != 0:
        return
    index, threads = _unsigned(p.index), numba.get_num_threads()
    if p.out.ndim == 1:
        yield "loop", lambda: _add_scalars(p.out, index, p.updates)
    else:
        yield "loop", lambda: _add_rows(p.out, index, p.updates, threads)


def scatter_elements(p: ScatterElements) -> Spellings:
    if p.reduce == "sum" and p.axis == 1:
        index = _unsigned(p.index)
        yield "loop", lambda: _add_along_rows(p.out, index, p.updates)


def gather(p: Gather) -> Spellings:
    if p.axis == 0 and p.data.ndim == 2:
        index = _unsigned(p.index)
        yield "loop", lambda: _gather(p.out, p.data, index)


def segment_reduce(p: SegmentReduce) -> Spellings:
    if p.reduce == "mean" and p.rows is not None:
        rows = _unsigned(p.rows)
        yield "loop", lambda: _mean_of_rows(p.out, p.data, p.offsets, rows)
    elif p.reduce == "mean" and p.data.ndim == 1:
        yield "loop", lambda: _mean_of_scalars(p.out, p.data, p.offsets)


def segment_softmax(p: SegmentSoftmax) -> Spellings:
    if p.data.ndim == 1:
        yield "loop", lambda: _softmax(p.out, p.data, p.offsets)


LIBRARY = Library(
    "Numba",
    numba.__version__,
    numba.set_num_threads,
    {
        Scatter: scatter,
        ScatterElements: scatter_elements,
        Gather: gather,
        SegmentReduce: segment_reduce,
        SegmentSoftmax: segment_softmax,
    },
)
