"""The operations. A `rule` says which gradient autograd gets, as in the backward functions."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

import skatter
from skatter.torch._convert import Check, as_integers
from skatter.torch._dense import Transpose, Unique
from skatter.torch._dispatch import forward
from skatter.torch._dot import GatherDot
from skatter.torch._indexing import Gather, Scatter
from skatter.torch._plan import Plan
from skatter.torch._segment_options import with_options
from skatter.torch._segments import SegmentReduce
from skatter.torch._softmax import SegmentSoftmax, SparseSoftmax
from skatter.torch._sparse_grad import forward_with

Index: TypeAlias = Tensor | Plan | skatter.Plan


def scatter(
    target: Tensor,
    index: Index,
    updates: Tensor | complex,
    *,
    reduce: str = "assign",
    axis: int = 0,
    batch_dims: int = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    out: Tensor | None = None,
    rule: str = "exact",
) -> Tensor:
    """Combines slices of `updates` into `target` along an axis. See `skatter.scatter`."""
    indexing = ("", target, index, axis, batch_dims, wrap_negative, out_of_range, check)
    return forward(Scatter(*indexing, updates, reduce, include_self, rule), out)


def scatter_elements(
    target: Tensor,
    index: Tensor,
    updates: Tensor | complex,
    *,
    reduce: str = "assign",
    axis: int = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    out: Tensor | None = None,
    rule: str = "exact",
) -> Tensor:
    """Combines one element into `target` for each of `index`. See `skatter.scatter_elements`."""
    indexing = ("_elements", target, index, axis, 0, wrap_negative, out_of_range, check)
    return forward(Scatter(*indexing, updates, reduce, include_self, rule), out)


def scatter_nd(
    target: Tensor,
    index: Tensor,
    updates: Tensor | complex,
    *,
    reduce: str = "assign",
    batch_dims: int = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    out: Tensor | None = None,
    rule: str = "exact",
) -> Tensor:
    """Combines slices into `target` at tuples of coordinates. See `skatter.scatter_nd`."""
    indexing = ("_nd", target, index, 0, batch_dims, wrap_negative, out_of_range, check)
    return forward(Scatter(*indexing, updates, reduce, include_self, rule), out)


def gather(
    data: Tensor,
    index: Index,
    *,
    axis: int = 0,
    batch_dims: int = 0,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    out: Tensor | None = None,
    sparse_grad: bool = False,
) -> Tensor:
    """Selects whole slices along an axis. See `skatter.gather`.

    With `sparse_grad`, the gradient of `data` is a sparse COO tensor of the rows that were read.
    """
    call = Gather("", data, index, axis, batch_dims, wrap_negative, out_of_range, check)
    return forward_with(sparse_grad, call, out)


def gather_elements(
    data: Tensor,
    index: Tensor,
    *,
    axis: int = 0,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    out: Tensor | None = None,
) -> Tensor:
    """Selects one element for each value of `index`. See `skatter.gather_elements`."""
    return forward(
        Gather("_elements", data, index, axis, 0, wrap_negative, out_of_range, check), out
    )


def gather_nd(
    data: Tensor,
    index: Tensor,
    *,
    batch_dims: int = 0,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    out: Tensor | None = None,
) -> Tensor:
    """Selects slices by their coordinates. See `skatter.gather_nd`."""
    return forward(
        Gather("_nd", data, index, 0, batch_dims, wrap_negative, out_of_range, check), out
    )


def gather_dot(
    a: Tensor,
    b: Tensor,
    a_index: Index,
    b_index: Index,
    *,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `(a[a_index] * b[b_index]).sum(-1)`, and copies no row. See `skatter.gather_dot`."""
    return forward(GatherDot(a, b, a_index, b_index, wrap_negative, out_of_range, check), out)


def segment_reduce(
    data: Tensor,
    ids: Index | None = None,
    *,
    offsets: Tensor | None = None,
    reduce: str = "sum",
    num_segments: int | None = None,
    axis: int = 0,
    rows: Index | None = None,
    weights: Tensor | None = None,
    empty_value: complex | None = None,
    return_arg: bool = False,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    ids_sorted: bool = False,
    correction: float = 0,
    dtype: torch.dtype | None = None,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
    rule: str = "exact",
    sparse_grad: bool = False,
) -> Any:
    """Reduces the entries of each segment. See `skatter.segment_reduce`.

    With `sparse_grad`, the gradient of `data` is a sparse COO tensor of the `rows` that were read.
    """
    grouping = (ids, offsets, num_segments, axis, wrap_negative, out_of_range, check, ids_sorted)
    call = SegmentReduce(data, *grouping, reduce, rows, weights, empty_value, return_arg, rule)
    if correction != 0 or dtype is not None or scale is not None or bias is not None:
        call = with_options(call, correction, dtype, scale, bias)
    return forward_with(sparse_grad, call, out)


def segment_softmax(
    data: Tensor,
    ids: Index | None = None,
    *,
    offsets: Tensor | None = None,
    num_segments: int | None = None,
    axis: int = 0,
    log: bool = False,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: Check = True,
    ids_sorted: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Takes the softmax within each segment. See `skatter.segment_softmax`."""
    grouping = (ids, offsets, num_segments, axis, wrap_negative, out_of_range, check, ids_sorted)
    return forward(SegmentSoftmax(data, *grouping, log), out)


def sparse_softmax(
    indices: Tensor,
    values: Tensor,
    shape: Sequence[int] | None = None,
    *,
    order: str = "sorted",
    log: bool = False,
    return_permutation: bool = False,
    check: Check = True,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
) -> Any:
    """Takes the softmax of a COO tensor over its last coordinate. See `skatter.sparse_softmax`."""
    extents = as_integers(shape, "shape")
    return forward(
        SparseSoftmax(values, indices, extents, order, log, return_permutation, check), out
    )


def transpose(
    data: Tensor,
    perm: Sequence[int] | None = None,
    *,
    conjugate: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Permutes the axes, into a contiguous result. See `skatter.transpose`."""
    return forward(Transpose(data, as_integers(perm, "perm"), conjugate), out)


def unique(
    data: Tensor,
    *,
    order: str = "sorted",
    axis: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    padded: bool = False,
    fill_value: complex | None = None,
) -> Any:
    """Finds the distinct items. It has no derivative. See `skatter.unique`."""
    wanted = (return_index, return_inverse, return_counts)
    return forward(Unique(data, order, axis, *wanted, padded, fill_value))
