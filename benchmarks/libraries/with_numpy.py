"""NumPy's spellings. All run on one thread."""

import numpy as np

from benchmarks.arrays import Array, ready_output
from benchmarks.harness import Library, Spellings
from benchmarks.problems import SegmentReduce


def segment_reduce(p: SegmentReduce) -> Spellings:
    ufunc = np.maximum if p.reduce == "max" else np.add
    out = ready_output(p.out_shape, p.data.dtype)
    # reduceat refuses the empty segments at the end.
    starts = p.offsets[p.offsets < p.offsets[-1]]

    def entries() -> Array:
        return p.data if p.rows is None else p.data.take(p.rows, axis=0)

    def finish() -> Array:
        return np.divide(out, p.divisors, out=out) if p.reduce == "mean" else out

    def reduceat() -> Array:
        ufunc.reduceat(entries(), starts, out=out[: len(starts)])
        return finish()

    def at() -> Array:
        out.fill(-np.inf if p.reduce == "max" else 0)
        ufunc.at(out, p.ids, entries())
        return finish()

    yield "reduceat", reduceat
    if p.data.ndim == 1:  # ufunc.at has no fast path for slices.
        yield "ufunc.at", at


LIBRARY = Library("NumPy", np.__version__, None, {SegmentReduce: segment_reduce})
