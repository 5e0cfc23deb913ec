"""Reductions by an index in any order."""

from torch import Tensor

from skatter.torch.scatter_compat import _reductions
from skatter.torch.scatter_compat._groups import group


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Sums the elements that share an index along `dim`, or adds them to `out`."""
    if src.dim() == 0 and out is not None:
        src = src.unsqueeze(0)
    return _reductions.reduce(src, group(src, index, dim, out, dim_size), "sum", out)


scatter_add = scatter_sum


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Multiplies them. An empty group gives 1."""
    return _reductions.reduce(src, group(src, index, dim, out, dim_size), "prod", out)


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Divides their sum, with `out` in it, by their number. Integers round down."""
    return _reductions.mean(src, group(src, index, dim, out, dim_size), out, rounds_down=True)


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Returns their least and its first position, which is `src.size(dim)` where there is none."""
    return _reductions.extremum(src, group(src, index, dim, out, dim_size), "min", out)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Returns their greatest and its first position, as `scatter_min` does."""
    return _reductions.extremum(src, group(src, index, dim, out, dim_size), "max", out)


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Any of the above, without the positions."""
    if reduce == "sum" or reduce == "add":
        return scatter_sum(src, index, dim, out, dim_size)
    if reduce == "mul":
        return scatter_mul(src, index, dim, out, dim_size)
    if reduce == "mean":
        return scatter_mean(src, index, dim, out, dim_size)
    if reduce == "min" or reduce == "max":
        return _reductions.extremum_alone(src, group(src, index, dim, out, dim_size), reduce, out)
    raise ValueError(f"reduce must be one of sum, add, mul, mean, min, max, not '{reduce}'")
