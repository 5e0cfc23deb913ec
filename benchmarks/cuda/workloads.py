"""The CPU's workloads, and small calls, whose time on a GPU is that of their launches."""

from collections.abc import Callable
from functools import partial

from ml_dtypes import bfloat16

from benchmarks import workloads
from benchmarks.problems import Gather, Problem
from benchmarks.workloads import Inputs, K, scatter, segments, softmax


def _route_tokens(make: Inputs) -> Gather:
    return Gather(make.values(16, K, dtype=bfloat16), make.uniform(32, 16))


SMALL: dict[str, Callable[[Inputs], Problem]] = {
    "small_scatter_add": partial(scatter, "sum", 10 * K, K),
    "small_scatter_max": partial(scatter, "max", 10 * K, K),
    # A mixture of experts decodes 16 tokens, each of which goes to two experts.
    "small_experts_route": _route_tokens,
    "small_experts_combine": partial(scatter, "sum", 32, 16, row=(K,), dtype=bfloat16),
    # A batch of 128 graphs, with 24 nodes and 50 edges each.
    "small_graphs_sum": partial(scatter, "sum", 6400, 3072, row=(128,)),
    "small_graphs_softmax": partial(softmax, 6400, 3072, row=(8,)),
    "small_graphs_pool": partial(segments, "mean", 3072, 128, row=(128,)),
}

WORKLOADS = {name: each.problem for name, each in workloads.WORKLOADS.items()} | SMALL
