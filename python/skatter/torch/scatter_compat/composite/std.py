"""The standard deviation of each group."""

import torch
from torch import Tensor

from skatter.torch._context import is_eager
from skatter.torch.scatter_compat._groups import group, uses_kernels, widened
from skatter.torch.scatter_compat._reductions import check_out, deliver, divisors, reduce, spread
from skatter.torch.scatter_compat.composite._powers import maxima


def _power_of_two_near(magnitudes: Tensor) -> Tensor:
    """The result is a normal number, even for 0 and infinity."""
    limit = 1022.0 if magnitudes.dtype == torch.float64 else 126.0
    return torch.pow(2.0, magnitudes.log2().floor().clamp(-limit, limit))


@torch.jit.unused
def _are_moderate(magnitudes: Tensor) -> bool:
    """Whether no square can leave the range. It looks only where that needs no wait or guard."""
    if not (is_eager() and magnitudes.is_cpu):
        return False
    return bool(((magnitudes < 2**30) & ((magnitudes > 2**-20) | (magnitudes == 0))).all())


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Takes each group's standard deviation. The squared deviations are added to `out`."""
    floats = src if src.is_floating_point() else src / 1
    values = widened(floats)
    greatest, groups = maxima(values, group(src, index, dim, out, dim_size))
    least = reduce(values.detach(), groups, "min")
    magnitudes = torch.maximum(greatest, -least)
    # The square root has no derivative at 0, and as in `torch.std` the gradient there is 0. Equal
    # values are found by their range, since their mean may round to another number.
    is_zero = greatest - least == 0
    if out is not None:
        check_out(out, greatest.to(floats.dtype))
        magnitudes = torch.maximum(magnitudes, widened(out.detach()).abs().sqrt())
        is_zero = is_zero & (out == 0)

    # In these units no square overflows or vanishes, and a power of two changes no digit.
    if uses_kernels() and _are_moderate(magnitudes):
        unit = values.new_ones([1])
    else:
        unit = _power_of_two_near(magnitudes)
        values = values / spread(unit, groups)
    counts = divisors(groups).to(values.dtype)
    values = values - spread(reduce(values, groups, "sum") / counts, groups)
    squares = reduce(values * values, groups, "sum")
    if out is not None:
        earlier = widened(out) / unit / unit
        deliver((out + squares * unit * unit).to(out.dtype), out)
        squares = squares + earlier

    freedom = (counts - 1).clamp(min=1.0) if unbiased else counts
    # ONNX Runtime's min and max pass over NaN, so the range may have missed one.
    is_zero = is_zero & ~squares.isnan()
    variance = (squares / (freedom + 1e-6)).masked_fill(is_zero, 1.0)
    return (variance.sqrt().masked_fill(is_zero, 0.0) * unit).to(floats.dtype)
