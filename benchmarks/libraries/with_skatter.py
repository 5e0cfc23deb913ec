"""skatter as a user calls it: on the workload's own arrays, with validation on."""

from collections.abc import Callable
from functools import partial

import skatter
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


def _waiting_as_peers(function: Callable[..., Array], array: Array) -> Callable[..., Array]:
    """No peer waits for a GPU to check an index, so there skatter defers its faults too."""
    return partial(function, check="deferred") if getattr(array, "is_cuda", False) else function


def scatter(p: Scatter) -> Spellings:
    return _scatter(p, p.index)


def _scatter(p: Scatter, index: Array | skatter.Plan) -> Spellings:
    call = _waiting_as_peers(skatter.scatter, p.out)
    out, updates, reduce, axis = p.out, p.updates, p.reduce, p.axis
    yield "scatter", lambda: call(out, index, updates, reduce=reduce, axis=axis, out=out)


def scatter_elements(p: ScatterElements) -> Spellings:
    call = _waiting_as_peers(skatter.scatter_elements, p.out)
    yield (
        "scatter_elements",
        lambda: call(p.out, p.index, p.updates, reduce=p.reduce, axis=p.axis, out=p.out),
    )


def segment_reduce(p: SegmentReduce) -> Spellings:
    call = _waiting_as_peers(skatter.segment_reduce, p.out)
    yield (
        "segment_reduce",
        lambda: call(p.data, offsets=p.offsets, rows=p.rows, reduce=p.reduce, out=p.out),
    )


def segment_softmax(p: SegmentSoftmax) -> Spellings:
    call = _waiting_as_peers(skatter.segment_softmax, p.out)
    yield "segment_softmax", lambda: call(p.data, offsets=p.offsets, out=p.out)


def sparse_softmax(p: SparseSoftmax) -> Spellings:
    call = _waiting_as_peers(skatter.sparse_softmax, p.out)
    yield "sparse_softmax", lambda: call(p.indices, p.values, p.shape, out=p.out)


def transpose(p: Transpose) -> Spellings:
    yield "transpose", lambda: skatter.transpose(p.data, p.perm, out=p.out)


def gather(p: Gather) -> Spellings:
    call = _waiting_as_peers(skatter.gather, p.out)
    yield "gather", lambda: call(p.data, p.index, axis=p.axis, out=p.out)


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


def planned_scatter(p: Scatter) -> Spellings:
    return _scatter(p, skatter.Plan(p.index, p.out.shape[p.axis]))


def planned_segment_reduce(p: SegmentReduce) -> Spellings:
    call = _waiting_as_peers(skatter.segment_reduce, p.out)
    if p.rows is not None:
        plan = skatter.Plan(p.rows, len(p.data))
        yield (
            "segment_reduce",
            lambda: call(p.data, offsets=p.offsets, rows=plan, reduce=p.reduce, out=p.out),
        )


def planned_gather(p: Gather) -> Spellings:
    call = _waiting_as_peers(skatter.gather, p.out)
    plan = skatter.Plan(p.index, p.data.shape[p.axis])
    yield "gather", lambda: call(p.data, plan, axis=p.axis, out=p.out)


# Making the plan is not timed.
PLANNED = Library(
    "With plan",
    skatter.__version__,
    skatter.set_num_threads,
    {Scatter: planned_scatter, SegmentReduce: planned_segment_reduce, Gather: planned_gather},
)
