"""The workloads, their inputs and their targets. A new workload is one entry in WORKLOADS."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import scipy
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from benchmarks.arrays import Array, aligned, ascending, empty, namespace
from benchmarks.problems import (
    Gather,
    Problem,
    Scatter,
    ScatterElements,
    SegmentReduce,
    SegmentSoftmax,
    SparseSoftmax,
    Transpose,
    Unique,
)

K = 1_000
M = 1_000_000

# Values repeat after this many, since drawing them all takes longer than racing on them. It is a
# prime, so that no two rows of a workload are alike.
PERIOD = 2_000_003


class MissingInputError(Exception):
    """The workload runs on a file, and none was given."""


@dataclass(frozen=True)
class Graph:
    num_sources: int
    offsets: Array
    sources: Array


def read_graph(path: Path) -> Graph:
    """Reads a Matrix Market file, and mirrors a symmetric one."""
    csr = scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False))
    return Graph(csr.shape[1], aligned(csr.indptr, np.int64), aligned(csr.indices, np.int64))


class Inputs:
    """Makes one workload's inputs: float32 values and int64 indices, the same on every run."""

    def __init__(self, graph: Graph | None = None, scale: float = 1) -> None:
        self._graph = graph
        self._scale = scale
        self._rng = np.random.default_rng(0)

    def scaled(self, extent: int) -> int:
        return math.ceil(extent * self._scale)

    def values(self, *shape: int, dtype: DTypeLike = np.float32) -> Array:
        """Standard normal floats, or uniform bytes."""
        values = empty(shape, dtype)
        count = min(values.size, PERIOD)
        if values.dtype == np.uint8:
            block: Array = self._rng.integers(256, size=count, dtype=np.uint8)
        else:
            block = self._rng.standard_normal(count, np.float32).astype(dtype)
        for part in np.split(values.reshape(-1), range(count, values.size, count)):
            part[:] = block[: len(part)]
        return values

    def distinct(self, count: int, extent: int) -> Array:
        """Different indices, in random order."""
        return self._rng.choice(extent, count, replace=False)

    def uniform(self, count: int, extent: int) -> Array:
        return aligned(self._rng.integers(extent, size=count))

    def zipf(self, count: int, extent: int) -> Array:
        """The r-th most frequent index has weight 1/r, and the ranks are shuffled."""
        weights = 1 / (1 + self._rng.permutation(extent))
        return aligned(self._rng.choice(extent, count, p=weights / weights.sum()))

    def graph(self) -> Graph:
        if self._graph is None:
            raise MissingInputError("needs --graph")
        return self._graph


def offsets_of(ids: Array, segments: int) -> Array:
    """Returns the CSR offsets that `ids` have once they are sorted."""
    return aligned(namespace(ids).bincount(ids + 1, minlength=segments + 1).cumsum(0))


def scatter(
    reduce: Literal["assign", "sum", "max"],
    count: int,
    rows: int,
    make: Inputs,
    *,
    row: tuple[int, ...] = (64,),
    zipf: bool = False,
    dtype: DTypeLike = np.float32,
) -> Scatter:
    count, rows = make.scaled(count), make.scaled(rows)
    target, updates = (make.values(n, *row, dtype=dtype) for n in (rows, count))
    draw = make.zipf if zipf else make.uniform
    return Scatter(reduce, target, draw(count, rows), updates)


def elements(axis: Literal[0, 1], make: Inputs) -> ScatterElements:
    shape = make.scaled(2048), 2048
    index = make.uniform(math.prod(shape), shape[axis]).reshape(shape)
    return ScatterElements("sum", make.values(*shape), index, make.values(*shape), axis)


def segments(
    reduce: Literal["sum", "mean", "max"],
    count: int,
    groups: int,
    make: Inputs,
    *,
    row: tuple[int, ...] = (64,),
    zipf: bool = False,
) -> SegmentReduce:
    count, groups = make.scaled(count), make.scaled(groups)
    draw = make.zipf if zipf else make.uniform
    offsets = offsets_of(draw(count, groups), groups)
    return SegmentReduce(make.values(count, *row), offsets, reduce)


def aggregate_zipf(make: Inputs, nodes: int = 200 * K, edges: int = 2 * M) -> SegmentReduce:
    nodes, edges = make.scaled(nodes), make.scaled(edges)
    offsets, rows = offsets_of(make.zipf(edges, nodes), nodes), make.uniform(edges, nodes)
    return SegmentReduce(make.values(nodes, 64), offsets, "mean", rows)


def aggregate_file(make: Inputs) -> SegmentReduce:
    graph = make.graph()
    return SegmentReduce(make.values(graph.num_sources, 64), graph.offsets, "mean", graph.sources)


def softmax(count: int, groups: int, make: Inputs, *, row: tuple[int, ...]) -> SegmentSoftmax:
    count, groups = make.scaled(count), make.scaled(groups)
    return SegmentSoftmax(make.values(count, *row), offsets_of(make.uniform(count, groups), groups))


def coo_softmax(make: Inputs, *, is_sorted: bool) -> SparseSoftmax:
    shape = 16, make.scaled(8192), 8192
    places = make.distinct(make.scaled(2 * M), math.prod(shape))
    if is_sorted:
        places = ascending(places)
    xp = namespace(places)
    indices = aligned(xp.stack(xp.unravel_index(places, shape), 1))
    return SparseSoftmax(indices, make.values(len(places)), shape, is_sorted)


def transpose(
    shape: tuple[int, ...], perm: tuple[int, ...], dtype: DTypeLike, make: Inputs
) -> Transpose:
    return Transpose(make.values(make.scaled(shape[0]), *shape[1:], dtype=dtype), perm)


def gather(make: Inputs) -> Gather:
    rows = make.scaled(100 * K)
    return Gather(make.values(rows, 64), make.uniform(make.scaled(M), rows))


def unique(make: Inputs) -> Unique:
    pool = make.distinct(make.scaled(M), 1 << 40)
    return Unique(aligned(pool[make.uniform(make.scaled(8 * M), len(pool))]))


@dataclass(frozen=True)
class Workload:
    target: float  # For the fastest peer's time over skatter's.
    problem: Callable[[Inputs], Problem]


WORKLOADS = {
    "scatter_add": Workload(2.3, partial(scatter, "sum", M, 100 * K)),
    "scatter_add_zipf": Workload(1.5, partial(scatter, "sum", M, 100 * K, zipf=True)),
    "scatter_add_bf16": Workload(4, partial(scatter, "sum", M, 100 * K, dtype=bfloat16)),
    "scatter_add_scalar": Workload(1, partial(scatter, "sum", 16 * M, M, row=())),
    "scatter_max": Workload(3, partial(scatter, "max", M, 100 * K)),
    "scatter_assign": Workload(2, partial(scatter, "assign", 500 * K, 500 * K)),
    "scatter_tiny": Workload(1, partial(scatter, "sum", 12, 3, row=(3,))),
    "elements_axis0": Workload(2.5, partial(elements, 0)),
    "elements_axis1": Workload(1, partial(elements, 1)),
    "segment_sum": Workload(1, partial(segments, "sum", M, 100 * K)),
    "segment_max_zipf": Workload(1.7, partial(segments, "max", M, 100 * K, zipf=True)),
    "segment_mean_scalar": Workload(2.5, partial(segments, "mean", 16 * M, M, row=())),
    "aggregate_zipf": Workload(1.1, aggregate_zipf),
    "aggregate_pubmed": Workload(1.1, aggregate_file),
    "softmax_heads": Workload(5, partial(softmax, 2 * M, 200 * K, row=(8,))),
    "softmax_scalar": Workload(7, partial(softmax, 8 * M, 500 * K, row=())),
    "coo_softmax_sorted": Workload(1, partial(coo_softmax, is_sorted=True)),
    "coo_softmax_shuffled": Workload(3, partial(coo_softmax, is_sorted=False)),
    "transpose_2d": Workload(1.3, partial(transpose, (7264, 7264), (1, 0), np.float32)),
    "transpose_2d_u8": Workload(4, partial(transpose, (8192, 8192), (1, 0), np.uint8)),
    "transpose_nhwc_f16": Workload(
        2.3, partial(transpose, (64, 64, 112, 112), (0, 2, 3, 1), np.float16)
    ),
    "transpose_6d": Workload(
        1.3, partial(transpose, (32, 15, 15, 15, 15, 32), (5, 4, 3, 2, 1, 0), np.float32)
    ),
    "gather": Workload(1.7, gather),
    "unique": Workload(5.5, unique),
}
