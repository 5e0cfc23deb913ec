"""The workloads, their inputs and their targets. A new workload is one entry in WORKLOADS."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from benchmarks.arrays import Array, aligned
from benchmarks.problems import Problem, SegmentReduce

K = 1_000
M = 1_000_000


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

    def __init__(self, graph: Graph | None = None) -> None:
        self._graph = graph
        self._rng = np.random.default_rng(0)

    def normal(self, *shape: int) -> Array:
        return aligned(self._rng.standard_normal(shape, np.float32))

    def uniform(self, count: int, extent: int) -> Array:
        return aligned(self._rng.integers(extent, size=count))

    def zipf(self, count: int, extent: int) -> Array:
        """The r-th most frequent index has weight 1/r, and the ranks are shuffled."""
        weights = 1 / (1 + self._rng.permutation(extent))
        return aligned(self._rng.choice(extent, count, p=weights / weights.sum()))

    def uniform_offsets(self, count: int, segments: int) -> Array:
        return _offsets(self.uniform(count, segments), segments)

    def zipf_offsets(self, count: int, segments: int) -> Array:
        return _offsets(self.zipf(count, segments), segments)

    def graph(self) -> Graph:
        if self._graph is None:
            raise MissingInputError("needs --graph")
        return self._graph


def _offsets(ids: Array, segments: int) -> Array:
    """Returns the CSR offsets that `ids` have once they are sorted."""
    return aligned(np.cumulative_sum(np.bincount(ids, minlength=segments), include_initial=True))


def aggregate_zipf(make: Inputs, nodes: int = 200 * K, edges: int = 2 * M) -> SegmentReduce:
    offsets, rows = make.zipf_offsets(edges, nodes), make.uniform(edges, nodes)
    return SegmentReduce("mean", make.normal(nodes, 64), offsets, rows)


def aggregate_file(make: Inputs) -> SegmentReduce:
    graph = make.graph()
    return SegmentReduce("mean", make.normal(graph.num_sources, 64), graph.offsets, graph.sources)


@dataclass(frozen=True)
class Workload:
    target: float  # For the fastest peer's time over skatter's.
    problem: Callable[[Inputs], Problem]


WORKLOADS = {
    "segment_sum": Workload(
        1, lambda make: SegmentReduce("sum", make.normal(M, 64), make.uniform_offsets(M, 100 * K))
    ),
    "segment_max_zipf": Workload(
        1.7, lambda make: SegmentReduce("max", make.normal(M, 64), make.zipf_offsets(M, 100 * K))
    ),
    "segment_mean_scalar": Workload(
        2.5,
        lambda make: SegmentReduce("mean", make.normal(16 * M), make.uniform_offsets(16 * M, M)),
    ),
    "aggregate_zipf": Workload(1.1, aggregate_zipf),
    "aggregate_pubmed": Workload(1.1, aggregate_file),
}
