"""PyTorch's spellings."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from ml_dtypes import bfloat16
from torch import Tensor

from benchmarks.arrays import Array
from benchmarks.harness import Call, Library, Spellings
from benchmarks.problems import (
    Gather,
    Scatter,
    ScatterElements,
    SegmentReduce,
    SegmentSoftmax,
    SparseSoftmax,
    Transpose,
    Unique,
    with_extent,
)

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
warnings.filterwarnings("ignore", r"index_reduce\(\) is in beta")

# Gives the "max" or the "sum" of each segment.
Reduce = Callable[[Tensor, str], Tensor]


def as_tensor(array: Array) -> Tensor:
    if not isinstance(array, np.ndarray):
        return array
    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def as_array(result: Any) -> Array:  # noqa: ANN401
    """Any library's result on the CPU. NumPy itself cannot take PyTorch's bfloat16."""
    if isinstance(result, Tensor) and result.dtype == torch.bfloat16:
        return np.asarray(result.view(torch.int16)).view(bfloat16)
    return np.asarray(result)


def _in_place(out: Array, method: str, *arguments: object) -> tuple[str, Call]:
    """Spells a method of `out`. The call returns the array, which NumPy can read in any dtype."""
    bound: Callable[..., Tensor] = getattr(as_tensor(out), method)

    def call() -> Array:
        bound(*arguments)
        return out

    return method, call


def _along_rows(index: Tensor, like: Tensor, axis: int = 0) -> Tensor:
    """An index with a stride of 0 along the features selects scatter's slice kernel."""
    along = index.long().view(with_extent((1,) * like.ndim, axis, -1))
    return along.expand(with_extent(like.shape, axis, -1))


def _by_elements(p: Scatter | ScatterElements, index: Tensor) -> tuple[str, Call]:
    method, *options = {
        "assign": ["scatter_"],
        "sum": ["scatter_add_"],
        "max": ["scatter_reduce_", "amax"],
    }[p.reduce]
    return _in_place(p.out, method, p.axis, index, as_tensor(p.updates), *options)


def scatter(p: Scatter) -> Spellings:
    index, updates = as_tensor(p.index), as_tensor(p.updates)
    yield _by_elements(p, _along_rows(index, updates, p.axis))
    if p.reduce == "assign":
        yield _in_place(p.out, "index_copy_", p.axis, index.long(), updates)
        if p.axis == 0:
            yield _in_place(p.out, "index_put_", (index,), updates)
    elif p.reduce == "sum":
        yield _in_place(p.out, "index_add_", p.axis, index, updates)
    else:
        yield _in_place(p.out, "index_reduce_", p.axis, index, updates, "amax")


def scatter_elements(p: ScatterElements) -> Spellings:
    yield _by_elements(p, as_tensor(p.index))


def segment_reduce(p: SegmentReduce) -> Spellings:
    offsets = as_tensor(p.offsets)
    every_row = torch.arange(len(p.data), dtype=offsets.dtype, device=offsets.device)
    rows = every_row if p.rows is None else as_tensor(p.rows)
    narrow = offsets.int(), rows.int()
    yield from _embedding_bags(p, offsets, rows)
    yield from ((f"{name}, int32", call) for name, call in _embedding_bags(p, *narrow))
    yield from _sparse_products(p, *narrow)  # MKL would narrow wider indices in every call.
    if p.rows is None:  # Else they would start by copying entries x features.
        yield from _reductions_of_entries(p)


def _embedding_bags(p: SegmentReduce, offsets: Tensor, rows: Tensor) -> Spellings:
    table = as_tensor(p.data).view(len(p.data), -1)
    divisors = as_tensor(p.divisors)

    def bag(mode: str) -> Tensor:
        return torch.nn.functional.embedding_bag(
            rows, table, offsets, mode=mode, include_last_offset=True
        ).view(p.out_shape)

    yield "embedding_bag", lambda: bag(p.reduce)
    if p.reduce == "mean":  # Only the sum has a vector kernel.
        yield "embedding_bag sum and div_", lambda: bag("sum").div_(divisors)


def _sparse_products(p: SegmentReduce, offsets: Tensor, rows: Tensor) -> Spellings:
    table = as_tensor(p.data).view(len(p.data), -1)
    out = as_tensor(p.out)

    def csr(values: Tensor) -> Tensor:
        shape = (p.num_segments, len(table))
        return torch.sparse_csr_tensor(offsets, rows, values, shape, check_invariants=False)

    if table.is_cpu:  # No other device has it.
        ones = csr(table.new_ones(len(rows)))
        yield "sparse.mm reduce", lambda: torch.sparse.mm(ones, table, p.reduce).view(p.out_shape)
    if p.reduce != "max" and table.itemsize >= 4:
        data, matrix = as_tensor(p.data), csr(as_tensor(p.matrix_values))
        product = torch.addmv if data.ndim == 1 else torch.addmm
        yield f"CSR {product.__name__}", lambda: product(out, matrix, data, beta=0, out=out)


def _reductions_of_entries(p: SegmentReduce) -> Spellings:
    data, offsets, ids, divisors, out = map(
        as_tensor, (p.data, p.offsets, p.ids, p.divisors, p.out)
    )
    element_ids = _along_rows(ids, data)

    def finish(sums: Tensor) -> Tensor:
        return sums.div_(divisors) if p.reduce == "mean" else sums

    def scatter_max() -> Tensor:
        return out.fill_(-math.inf).scatter_reduce_(0, element_ids, data, "amax")

    yield (
        "segment_reduce",
        lambda: torch.segment_reduce(data, p.reduce, offsets=offsets, unsafe=True),
    )
    if p.reduce == "max":
        yield "scatter_reduce_", scatter_max
    else:
        yield "scatter_add_", lambda: finish(out.zero_().scatter_add_(0, element_ids, data))
        yield "index_add_", lambda: finish(out.zero_().index_add_(0, ids, data))


def _softmax(data: Tensor, ids: Tensor, out: Tensor, reduce: Reduce, axis: int = 0) -> Tensor:
    torch.index_select(reduce(data, "max"), axis, ids, out=out)
    torch.sub(data, out, out=out).exp_()
    return out.div_(reduce(out, "sum").index_select(axis, ids))


def _by_scatter(ids: Tensor, num_segments: int, axis: int = 0) -> Reduce:
    def reduce(data: Tensor, how: str) -> Tensor:
        shape, index = with_extent(data.shape, axis, num_segments), _along_rows(ids, data, axis)
        if how == "max":
            return data.new_full(shape, -math.inf).scatter_reduce_(axis, index, data, "amax")
        return data.new_zeros(shape).scatter_add_(axis, index, data)

    return reduce


def segment_softmax(p: SegmentSoftmax) -> Spellings:
    data, offsets, ids, out = map(as_tensor, (p.data, p.offsets, p.ids, p.out))

    def by_offsets(data: Tensor, how: str) -> Tensor:
        return torch.segment_reduce(data, how, offsets=offsets, unsafe=True)

    yield "softmax by segment_reduce", lambda: _softmax(data, ids, out, by_offsets)
    yield "softmax by scatter", lambda: _softmax(data, ids, out, _by_scatter(ids, p.num_segments))


def sparse_softmax(p: SparseSoftmax) -> Spellings:
    columns, values, out = map(as_tensor, (p.columns, p.values, p.out))
    batches, rows, width = p.shape
    columns = columns.long()
    coo = torch.sparse_coo_tensor(
        columns, values, p.shape, is_coalesced=p.is_sorted, check_invariants=False
    )

    def by_scatter() -> Tensor:
        ids, data = columns[1].add(columns[0], alpha=rows), values
        if not p.is_sorted:
            # The radix sort makes a pass for each byte of the keys.
            key_type = torch.int32 if math.prod(p.shape) <= 1 << 31 else torch.int64
            order = columns[2].add(ids, alpha=width).to(key_type).argsort()
            ids, data = ids.index_select(0, order), data.index_select(0, order)
        return _softmax(data, ids, out, _by_scatter(ids, batches * rows))

    if values.itemsize >= 4:
        yield "sparse.softmax", lambda: torch.sparse.softmax(coo, 2)._values()
    yield "softmax by scatter", by_scatter


def transpose(p: Transpose) -> Spellings:
    permuted = as_tensor(p.data).permute(p.perm)
    yield _in_place(p.out, "copy_", permuted)
    if permuted.ndim == 2:  # Matrices have a path of their own, which is blocked but serial.
        out = as_tensor(p.out)
        yield "copy_ with a batch axis", lambda: out[None].copy_(permuted[None])[0]


def gather(p: Gather) -> Spellings:
    data, index, out = map(as_tensor, (p.data, p.index, p.out))
    element_index = _along_rows(index, data, p.axis)
    yield "index_select", lambda: torch.index_select(data, p.axis, index, out=out)
    yield "gather", lambda: torch.gather(data, p.axis, element_index, out=out)


def unique(p: Unique) -> Spellings:
    data = as_tensor(p.data)
    yield "unique", lambda: torch.unique(data, sorted=False, return_inverse=True)


LIBRARY = Library(
    "PyTorch",
    torch.__version__,
    torch.set_num_threads,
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


def _deterministically(call: Call) -> object:
    # Unlike use_deterministic_algorithms, this only sets a flag, so it can be timed with the call.
    torch.set_deterministic_debug_mode("error")
    try:
        return call()
    finally:
        torch.set_deterministic_debug_mode("default")


def _deterministic_spellings(spell: Callable[[Any], Spellings], problem: object) -> Spellings:
    torch.utils.deterministic.fill_uninitialized_memory = False  # It is only an aid to debugging.
    for name, call in spell(problem):
        yield name, partial(_deterministically, call)


DETERMINISTIC = Library(
    "PyTorch det.",
    torch.__version__,
    torch.set_num_threads,
    {kind: partial(_deterministic_spellings, spell) for kind, spell in LIBRARY.spellings.items()},
)
