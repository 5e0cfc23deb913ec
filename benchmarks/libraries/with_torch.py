"""PyTorch's spellings."""

import math
import warnings

import numpy as np
import torch
from torch import Tensor

from benchmarks.arrays import ready_output
from benchmarks.harness import Library, Spellings
from benchmarks.problems import SegmentReduce

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def segment_reduce(p: SegmentReduce) -> Spellings:
    for bits, index_type in ((32, torch.int32), (64, torch.int64)):
        offsets = torch.from_numpy(p.offsets).to(index_type)
        rows = torch.from_numpy(np.arange(len(p.data)) if p.rows is None else p.rows).to(index_type)
        for spell in (_embedding_bags, _sparse_products):
            yield from ((f"{name}, int{bits}", call) for name, call in spell(p, offsets, rows))
    yield from _reductions_of_entries(p)


def _embedding_bags(p: SegmentReduce, offsets: Tensor, rows: Tensor) -> Spellings:
    table = torch.from_numpy(p.data).view(len(p.data), -1)
    divisors = torch.from_numpy(p.divisors)

    def bag(mode: str) -> Tensor:
        return torch.nn.functional.embedding_bag(
            rows, table, offsets, mode=mode, include_last_offset=True
        ).view(p.out_shape)

    yield "embedding_bag", lambda: bag(p.reduce)
    if p.reduce == "mean":  # Only the sum has a vector kernel.
        yield "embedding_bag sum and div_", lambda: bag("sum").div_(divisors)


def _sparse_products(p: SegmentReduce, offsets: Tensor, rows: Tensor) -> Spellings:
    table = torch.from_numpy(p.data).view(len(p.data), -1)
    out = torch.from_numpy(ready_output(p.out_shape, p.data.dtype))

    def csr(values: Tensor) -> Tensor:
        shape = (p.num_segments, len(table))
        return torch.sparse_csr_tensor(offsets, rows, values, shape, check_invariants=False)

    ones = csr(torch.ones(len(rows), dtype=table.dtype))
    yield "sparse.mm reduce", lambda: torch.sparse.mm(ones, table, p.reduce).view(p.out_shape)
    if p.reduce != "max":
        data, matrix = torch.from_numpy(p.data), csr(torch.from_numpy(p.matrix_values))
        product = torch.addmv if data.ndim == 1 else torch.addmm
        yield f"CSR {product.__name__}", lambda: product(out, matrix, data, beta=0, out=out)


def _reductions_of_entries(p: SegmentReduce) -> Spellings:
    data, offsets, ids, divisors = map(torch.from_numpy, (p.data, p.offsets, p.ids, p.divisors))
    out = torch.from_numpy(ready_output(p.out_shape, p.data.dtype))
    # An index with a stride of 0 along the features selects scatter's slice kernel.
    element_ids = ids.view(-1, *[1] * (data.ndim - 1)).expand(-1, *data.shape[1:])

    def entries() -> Tensor:
        return data if p.rows is None else data.index_select(0, torch.from_numpy(p.rows))

    def finish(sums: Tensor) -> Tensor:
        return sums.div_(divisors) if p.reduce == "mean" else sums

    def scatter_max() -> Tensor:
        return out.fill_(-math.inf).scatter_reduce_(0, element_ids, entries(), "amax")

    yield (
        "segment_reduce",
        lambda: torch.segment_reduce(entries(), p.reduce, offsets=offsets, unsafe=True),
    )
    if p.reduce == "max":
        yield "scatter_reduce_", scatter_max
    else:
        yield "scatter_add_", lambda: finish(out.zero_().scatter_add_(0, element_ids, entries()))
        yield "index_add_", lambda: finish(out.zero_().index_add_(0, ids, entries()))


LIBRARY = Library(
    "PyTorch", torch.__version__, torch.set_num_threads, {SegmentReduce: segment_reduce}
)
