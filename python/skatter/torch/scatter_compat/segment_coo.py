"""Reductions along the last axis of an index, which torch_scatter wants sorted."""

from torch import Tensor

from skatter.torch.scatter_compat import _kernels, _portable, _reductions
from skatter.torch.scatter_compat._groups import (
    Groups,
    group,
    integers,
    last_axis,
    uses_kernels,
    with_rank,
)


def _segments(src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None) -> Groups:
    return group(src, index, last_axis(index, src, "index"), out, dim_size)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter_sum` along the last axis of `index`."""
    return _reductions.reduce(src, _segments(src, index, out, dim_size), "sum", out)


segment_add_coo = segment_sum_coo


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter_mean` along the last axis of `index`, but integers round towards zero."""
    return _reductions.mean(src, _segments(src, index, out, dim_size), out, rounds_down=False)


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_min` along the last axis of `index`."""
    return _reductions.extremum(src, _segments(src, index, out, dim_size), "min", out)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_max` along the last axis of `index`."""
    return _reductions.extremum(src, _segments(src, index, out, dim_size), "max", out)


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Any of the above, without the positions."""
    if reduce == "sum" or reduce == "add":
        return segment_sum_coo(src, index, out, dim_size)
    if reduce == "mean":
        return segment_mean_coo(src, index, out, dim_size)
    if reduce == "min" or reduce == "max":
        return _reductions.extremum_alone(src, _segments(src, index, out, dim_size), reduce, out)
    raise ValueError(f"reduce must be one of sum, add, mean, min, max, not '{reduce}'")


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Gives each entry the slice of its segment."""
    dim, ids = last_axis(index, src, "index"), integers(index)
    if uses_kernels():
        return _kernels.gather(src, ids, out)
    groups = Groups(with_rank(ids, src.dim(), dim), dim, None)
    return _reductions.deliver(_portable.spread(src, groups), out)
