"""The overrides that are segment reductions: ATen's own, and the gradients of embedding tables."""

import math
from typing import Literal

import torch
from torch import Tensor

import skatter
from skatter.torch._overrides._operands import (
    BAD_INDEX,
    BAD_SHAPES,
    EMPTY,
    FLOATS,
    INDICES,
    converted,
    detached,
    dtype_reason,
    reduce_reason,
)

# What PyTorch gives an empty segment, and how `initial` joins a segment's result.
REDUCTIONS = {
    "sum": (0.0, Tensor.add_),
    "prod": (1.0, Tensor.mul_),
    "min": (math.inf, Tensor.clamp_max_),
    "max": (-math.inf, Tensor.clamp_min_),
    "mean": (math.nan, None),
}

# The modes of embedding_bag, as ATen numbers them.
SUM, MEAN, MAX = range(3)


def _condition(values: Tensor, index: Tensor) -> str | None:
    if values.dtype not in FLOATS:
        return dtype_reason(values.dtype)
    if index.dtype not in INDICES:
        return BAD_INDEX
    if values.numel() == 0 or index.numel() == 0:
        return EMPTY
    return None


def segment_reduce_condition(
    out: None,
    data: Tensor,
    reduce: str,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> str | None:
    segments = lengths if offsets is None else offsets
    if segments is None or indices is not None:
        return "the segments are not given by lengths or offsets alone"
    if segments.ndim != 1 or axis not in (0, -data.ndim):
        return "the segments are not along the first dimension"
    if reduce not in REDUCTIONS:
        return reduce_reason(reduce)
    if reduce == "mean" and initial:
        return "a mean has an initial value other than 0"
    if reason := _condition(data, segments):
        return reason
    # PyTorch's kernel also waits for a GPU to check this.
    if offsets is None and not unsafe and (segments.min() < 0 or segments.sum() != len(data)):
        return "the lengths do not add up to the data's"
    return None


def segment_reduce(
    out: None,
    data: Tensor,
    reduce: Literal["sum", "prod", "min", "max", "mean"],
    lengths: Tensor | None = None,
    indices: None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    if offsets is None:
        offsets = torch.constant_pad_nd(torch.cumsum(lengths, 0), (1, 0))
    empty, join = REDUCTIONS[reduce]
    if reduce == "mean" and initial is not None:
        empty = 0.0
    result = skatter.segment_reduce(
        detached(data), offsets=offsets, reduce=reduce, empty_value=empty, check="deferred"
    )
    if join is not None and initial is not None:
        join(result, converted(initial, result))
    return result


def embedding_backward_condition(
    out: None,
    grad: Tensor,
    indices: Tensor,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> str | None:
    return _condition(grad, indices) if grad.shape[:-1] == indices.shape else BAD_SHAPES


def embedding_backward(
    out: None,
    grad: Tensor,
    indices: Tensor,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> Tensor:
    return _table_gradient(
        detached(grad).reshape(-1, grad.shape[-1]),
        indices.reshape(-1),
        num_weights,
        padding_idx,
        reduce="mean" if scale_grad_by_freq else "sum",
    )


def embedding_bag_backward_condition(
    out: None,
    grad: Tensor,
    indices: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> str | None:
    # On the CPU, PyTorch divides a row's gradient by the frequency of another row.
    if scale_grad_by_freq:
        return "scale_grad_by_freq is set"
    if mode not in (SUM, MEAN, MAX) or (mode != SUM and per_sample_weights is not None):
        return f"mode is {mode}"
    return _condition(grad, indices) if grad.ndim == 2 else BAD_SHAPES


def embedding_bag_backward(
    out: None,
    grad: Tensor,
    indices: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor:
    grad = detached(grad)
    if mode == MAX:
        # An empty bag has no maximum. The CPU records row 0 for it, and CUDA records -1.
        rows = maximum_indices.masked_fill(bag_size[: len(grad), None] == 0, -1)
        zeros = grad.new_zeros(()).expand(num_weights, grad.shape[1])
        return skatter.scatter_elements(
            zeros, rows, grad, reduce="sum", out_of_range="drop", check="deferred"
        )
    weights = None if per_sample_weights is None else detached(per_sample_weights)
    if mode == MEAN:
        shares = bag_size.to(torch.promote_types(grad.dtype, torch.float32)).reciprocal()
        weights = skatter.gather(shares, offset2bag, check="deferred")
    return _table_gradient(grad, indices, num_weights, padding_idx, offset2bag, weights)


def _table_gradient(
    grad: Tensor,
    indices: Tensor,
    num_weights: int,
    padding_idx: int,
    bags: Tensor | None = None,
    weights: Tensor | None = None,
    reduce: Literal["sum", "mean"] = "sum",
) -> Tensor:
    """Reduces the rows of `grad`, or those that `bags` selects, into a table at `indices`."""
    table = skatter.segment_reduce(
        grad,
        indices,
        reduce=reduce,
        num_segments=num_weights,
        rows=bags,
        weights=weights,
        check="deferred",
    )
    if 0 <= padding_idx < num_weights:
        table[padding_idx].zero_()
    return table
