"""Reductions by offsets, along their last axis. Unlike the others, these overwrite `out`."""

import torch
from torch import Tensor

from skatter.torch.scatter_compat import _kernels, _portable, _reductions
from skatter.torch.scatter_compat._groups import (
    as_size,
    integers,
    largest,
    last_axis,
    uses_kernels,
    with_rank,
)


def _reduce(src: Tensor, indptr: Tensor, reduction: str) -> Tensor:
    dim, offsets = last_axis(indptr, src, "indptr"), integers(indptr)
    if uses_kernels():
        return _kernels.reduce_by_offsets(src, offsets, reduction)
    groups = _portable.segments(src, offsets, src.size(dim))
    if reduction == "mean":
        return _portable.inner(_reductions.mean(src, groups, None, rounds_down=False), dim)
    return _portable.inner(_portable.reduce(src, groups, reduction), dim)


def _extremum(
    src: Tensor, indptr: Tensor, reduction: str, out: Tensor | None
) -> tuple[Tensor, Tensor]:
    dim, offsets = last_axis(indptr, src, "indptr"), integers(indptr)
    if uses_kernels():
        best, arg = _kernels.extremum_by_offsets(src, offsets, reduction)
    else:
        groups = _portable.segments(src, offsets, src.size(dim))
        best, arg = _portable.extremum(src, groups, reduction)
        best, arg = _portable.inner(best, dim), _portable.inner(arg, dim)
    return _reductions.deliver(best, out), arg


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Sums the entries from each of `indptr` up to the next."""
    return _reductions.deliver(_reduce(src, indptr, "sum"), out)


segment_add_csr = segment_sum_csr


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Averages them. Integers round towards zero."""
    return _reductions.deliver(_reduce(src, indptr, "mean"), out)


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Returns their least and its position, as `scatter_min` does."""
    return _extremum(src, indptr, "min", out)


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Returns their greatest and its position, as `scatter_max` does."""
    return _extremum(src, indptr, "max", out)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Any of the above, without the positions."""
    if reduce == "sum" or reduce == "add":
        return segment_sum_csr(src, indptr, out)
    if reduce == "mean":
        return segment_mean_csr(src, indptr, out)
    if reduce == "min" or reduce == "max":
        # Only a gradient needs the positions.
        if uses_kernels() and not src.requires_grad:
            return _reductions.deliver(_reduce(src, indptr, reduce), out)
        return _extremum(src, indptr, reduce, out)[0]
    raise ValueError(f"reduce must be one of sum, add, mean, min, max, not '{reduce}'")


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Gives each entry its segment's slice. One in no segment gets 0, or keeps that of `out`."""
    dim, offsets = last_axis(indptr, src, "indptr"), integers(indptr)
    end = torch.ops.aten.slice(offsets, dim, -1)
    entries = as_size(largest(end, 0)) if out is None else out.size(dim)
    if uses_kernels():
        result = _kernels.spread_by_offsets(src, offsets, entries)
    else:
        result = _portable.spread_by_offsets(src, offsets, entries)
    if out is None:
        return result
    _reductions.check_out(out, result)
    # Each sum is of one offset, or of none if `indptr` is empty.
    start = torch.ops.aten.slice(offsets, dim, 0, 1).sum(dim, keepdim=True)
    positions = torch.arange(entries, device=src.device)
    inside = (positions >= start) & (positions < end.sum(dim, keepdim=True))
    return _reductions.deliver(torch.where(with_rank(inside, src.dim(), dim), result, out), out)
