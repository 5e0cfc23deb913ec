"""The logsumexp of each group."""

import math

import torch
from torch import Tensor

from skatter.torch.scatter_compat import _kernels
from skatter.torch.scatter_compat._groups import Groups, uses_kernels, widened
from skatter.torch.scatter_compat._reductions import check_out, deliver
from skatter.torch.scatter_compat.composite._powers import float_groups, log_of_sum, maxima, shifted


def _logsumexp(src: Tensor, groups: Groups, empty: float) -> Tensor:
    if uses_kernels() and _kernels.selects_rows(src, groups):
        return _kernels.logsumexp(src, groups, empty)
    values = widened(src)
    greatest, groups = maxima(values, groups)
    logarithm, is_void = log_of_sum(shifted(values, groups, greatest), groups)
    result = (logarithm + greatest).masked_fill(greatest == math.inf, math.inf)
    return result.masked_fill(is_void & (greatest == 0), empty).to(src.dtype)


def _log_add_exp(a: Tensor, b: Tensor) -> Tensor:
    """Unlike those of `torch.logaddexp`, its derivatives at -inf are not NaN."""
    greatest = torch.maximum(a, b).detach()
    shift = greatest.masked_fill(greatest.abs() == math.inf, 0.0)
    total = (a - shift).exp() + (b - shift).exp()
    return total.masked_fill(total == 0, 1.0).log() + greatest


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """Takes each group's logsumexp, with `out` as one more term. With no term at all it gives 0."""
    groups = float_groups(src, index, dim, out, dim_size)
    if out is None:
        return _logsumexp(src, groups, 0.0)
    result = _logsumexp(src, groups, -math.inf)
    check_out(out, result)
    return deliver(_log_add_exp(widened(result), widened(out)).to(src.dtype), out)
