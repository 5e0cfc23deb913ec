"""What the softmaxes and logsumexp share, where no fused kernel takes their index."""

import math

import torch
from torch import Tensor

from skatter.torch.scatter_compat._groups import Groups, group
from skatter.torch.scatter_compat._reductions import reduce, spread


def float_groups(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None
) -> Groups:
    if not src.is_floating_point():
        raise ValueError(f"src is {src.dtype}, but must have a floating point dtype")
    return group(src, index, dim, out, dim_size)


def maxima(values: Tensor, groups: Groups) -> tuple[Tensor, Groups]:
    """Returns each group's max, as a constant to autograd, and the groups with their number."""
    greatest = reduce(values.detach(), groups, "max")
    return greatest, Groups(groups.ids, groups.dim, greatest.size(groups.dim))


def shifted(values: Tensor, groups: Groups, greatest: Tensor) -> Tensor:
    """Subtracts `greatest`. A group of only -inf stays so."""
    return values - spread(greatest.masked_fill(greatest == -math.inf, 0.0), groups)


def log_of_sum(exponents: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
    """Returns the logsumexp of groups whose max is 0, and a mask of those with no term above -inf.

    The result is 0 for those. As in the kernels, the max's own power of 1 is left out of the sum,
    which keeps the digits of a result near 0.
    """
    ties = (exponents == 0).to(exponents.dtype)
    excess = reduce(exponents.exp() - ties, groups, "sum") + (reduce(ties, groups, "sum") - 1)
    is_void = excess < 0
    return torch.log1p(excess.masked_fill(is_void, 0.0)), is_void
