"""The steps of `_kernels` in PyTorch's own operators, for graphs that are saved or exported.

They use only operators that both ONNX exporters know. They branch on ranks and dtypes but never on
extents or values, so a graph that is traced on one input is right for others.
"""

import torch
from torch import Tensor

from skatter.torch._onnx import scatter_reduce
from skatter.torch.scatter_compat._groups import (
    Groups,
    is_narrow_float,
    resized,
    resolved_size,
    widened,
    with_rank,
)


def _combined(start: Tensor, src: Tensor, groups: Groups, reduction: str) -> Tensor:
    index = groups.ids.long().expand_as(src)
    if reduction == "sum":
        return start.scatter_add(groups.dim, index, src)
    name = reduction if reduction == "prod" else "a" + reduction
    return scatter_reduce(start, groups.dim, index, src, name)


def reduce(src: Tensor, groups: Groups, reduction: str) -> Tensor:
    values = widened(src)
    start = values.new_zeros(resized(src, groups.dim, resolved_size(groups)))
    if reduction == "prod":
        start = torch.ones_like(start)
    elif reduction != "sum":
        # ONNX has no include_self=False, so each group starts from any one of its own elements.
        start = start.scatter(groups.dim, groups.ids.long().expand_as(src), values)
    return _combined(start, values, groups, reduction).to(src.dtype)


def overwrite(out: Tensor, result: Tensor) -> Tensor:
    # The TorchScript exporter has no translation of `copy_` into a tensor that the graph made.
    return out.zero_().add_(result)


def accumulate(src: Tensor, groups: Groups, reduction: str, out: Tensor) -> Tensor:
    if reduction == "sum" and not is_narrow_float(out):
        return out.scatter_add_(groups.dim, groups.ids.long().expand_as(src), src)
    # The gradient of a product reads `out` as it was.
    start = widened(out.clone())
    return overwrite(out, _combined(start, widened(src), groups, reduction).to(out.dtype))


def spread(values: Tensor, groups: Groups) -> Tensor:
    ids, dim, _ = groups
    return values.gather(dim, ids.long().expand(resized(values, dim, ids.size(dim))))


def _padded(x: Tensor, dim: int, before: int) -> Tensor:
    """Adds one slice of zeros at the end, and `before` of them at the start."""
    return torch.cat(
        [x.new_zeros(resized(x, dim, before)), x, x.new_zeros(resized(x, dim, 1))], dim
    )


def extremum(src: Tensor, groups: Groups, reduction: str) -> tuple[Tensor, Tensor]:
    dim, values = groups.dim, widened(src.detach())
    best = reduce(values, groups, reduction)
    wins = values == spread(best, groups)
    if src.is_floating_point():
        wins = wins | values.isnan()
    entries = src.size(dim)
    positions = with_rank(torch.arange(entries, device=src.device), src.dim(), dim)
    nowhere = positions.new_zeros([1]) + entries
    candidates = torch.where(wins, positions, nowhere)
    arg = _combined(nowhere.expand_as(best), candidates, groups, "min")
    return _padded(src, dim, 0).gather(dim, arg), arg


def segments(src: Tensor, indptr: Tensor, entries: int) -> Groups:
    """Numbers the segments from 1. The entries before them, and those after, are a group too."""
    dim = indptr.dim() - 1
    offsets = indptr.long()
    previous = torch.ops.aten.slice(_padded(offsets, dim, 1), dim, 0, -2)
    # A traced graph cannot raise, so an offset that decreases is sent out of the scatter's range.
    offsets = torch.where(offsets < previous, offsets.new_ones([1]) + entries, offsets)
    starts = offsets.new_zeros(resized(offsets, dim, entries + 1))
    starts = starts.scatter_add(dim, offsets, torch.ones_like(offsets))
    ids = torch.ops.aten.slice(starts.cumsum(dim), dim, 0, -1)
    return Groups(with_rank(ids, src.dim(), dim), dim, indptr.size(dim) + 1)


def inner(x: Tensor, dim: int) -> Tensor:
    """Drops the two groups of `segments` that are no segment."""
    return torch.ops.aten.slice(x, dim, 1, -1).contiguous()


def spread_by_offsets(values: Tensor, indptr: Tensor, entries: int) -> Tensor:
    groups = segments(values, indptr, entries)
    # With too few values, the padding would be read in their place. This reshape refuses them.
    dim = groups.dim
    shape = resized(values, dim, torch.ops.aten.slice(indptr, dim, 1).size(dim))
    return spread(_padded(values.reshape(shape), dim, 1), groups)
