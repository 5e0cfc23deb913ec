"""The softmax of each group, and its logarithm."""

import math

from torch import Tensor

from skatter.torch.scatter_compat import _kernels
from skatter.torch.scatter_compat._groups import uses_kernels, widened
from skatter.torch.scatter_compat._reductions import reduce, spread
from skatter.torch.scatter_compat.composite._powers import float_groups, log_of_sum, maxima, shifted


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """Takes the softmax of the elements that share an index along `dim`."""
    groups = float_groups(src, index, dim, None, dim_size)
    if uses_kernels() and _kernels.selects_rows(src, groups):
        return _kernels.softmax(src, groups, log=False)
    values = widened(src)
    greatest, groups = maxima(values, groups)
    # A subtraction rounds, so as in the kernels, a max that keeps the powers in range is left in.
    shift = greatest.masked_fill((greatest >= 0) & (greatest <= 32), 0.0)
    powers = shifted(values, groups, shift).exp()
    total = reduce(powers, groups, "sum")
    return (powers / spread(total.masked_fill(total == 0, 1.0), groups)).to(src.dtype)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """Takes its logarithm. That needs no `eps`, which is ignored."""
    groups = float_groups(src, index, dim, None, dim_size)
    if uses_kernels() and _kernels.selects_rows(src, groups):
        return _kernels.softmax(src, groups, log=True)
    values = widened(src)
    greatest, groups = maxima(values, groups)
    exponents = shifted(values, groups, greatest)
    logarithm, is_void = log_of_sum(exponents, groups)
    # A group of only -inf has the gradient 0.
    result = (exponents - spread(logarithm, groups)).masked_fill(spread(is_void, groups), -math.inf)
    return result.to(src.dtype)
