"""skatter as a user calls it: on the workload's own arrays, with validation on and no plan."""

import skatter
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


def scatter(p: Scatter) -> Spellings:
    out, index, updates, reduce = p.out, p.index, p.updates, p.reduce
    yield "scatter", lambda: skatter.scatter(out, index, updates, reduce=reduce, out=out)


def scatter_elements(p: ScatterElements) -> Spellings:
    yield (
        "scatter_elements",
        lambda: skatter.scatter_elements(
            p.out, p.index, p.updates, reduce=p.reduce, axis=p.axis, out=p.out
        ),
    )


def segment_reduce(p: SegmentReduce) -> Spellings:
    yield (
        "segment_reduce",
        lambda: skatter.segment_reduce(
            p.data, offsets=p.offsets, rows=p.rows, reduce=p.reduce, out=p.out
        ),
    )


def segment_softmax(p: SegmentSoftmax) -> Spellings:
    yield "segment_softmax", lambda: skatter.segment_softmax(p.data, offsets=p.offsets, out=p.out)


def sparse_softmax(p: SparseSoftmax) -> Spellings:
    yield "sparse_softmax", lambda: skatter.sparse_softmax(p.indices, p.values, p.shape, out=p.out)


def transpose(p: Transpose) -> Spellings:
    yield "transpose", lambda: skatter.transpose(p.data, p.perm, out=p.out)


def gather(p: Gather) -> Spellings:
    yield "gather", lambda: skatter.gather(p.data, p.index, out=p.out)


def unique(p: Unique) -> Spellings:
    yield "unique", lambda: skatter.unique(p.data, order="first", return_inverse=True)


LIBRARY = Library(
    "skatter",
    skatter.__version__,
    skatter.set_num_threads,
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
