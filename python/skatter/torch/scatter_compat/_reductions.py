"""The reductions of groups, by skatter's kernels or by PyTorch's operators."""

import torch
from torch import Tensor

from skatter.torch.scatter_compat import _kernels, _portable
from skatter.torch.scatter_compat._groups import Groups, uses_kernels, widened


def reduce(src: Tensor, groups: Groups, reduction: str, out: Tensor | None = None) -> Tensor:
    """Takes the sum, prod, min or max of each group. A sum or prod may go on from `out`."""
    if uses_kernels():
        if out is None:
            return _kernels.reduce(src, groups, reduction)
        return _kernels.accumulate(src, groups, reduction, out)
    if out is None:
        return _portable.reduce(src, groups, reduction)
    return _portable.accumulate(src, groups, reduction, out)


def spread(values: Tensor, groups: Groups) -> Tensor:
    """Gives each element the value of its group."""
    return _kernels.spread(values, groups) if uses_kernels() else _portable.spread(values, groups)


def check_out(out: Tensor, result: Tensor) -> None:
    """PyTorch's operators would broadcast and convert, and so hide the mistake."""
    if out.dtype != result.dtype:
        raise TypeError(f"out is {out.dtype}, but must be {result.dtype}")
    # A tracer would warn that it cannot record a comparison of shapes.
    if not torch.jit.is_tracing() and list(out.shape) != list(result.shape):
        raise ValueError(f"out has shape {list(out.shape)}, but must have {list(result.shape)}")


def deliver(result: Tensor, out: Tensor | None) -> Tensor:
    """Overwrites `out`, if there is one."""
    if out is None:
        return result
    check_out(out, result)
    return out.copy_(result) if uses_kernels() else _portable.overwrite(out, result)


def divisors(groups: Groups) -> Tensor:
    """Counts the elements of each group, but gives 1 for none. The counts broadcast to a result."""
    ones = torch.ones([1], dtype=torch.int32, device=groups.ids.device).expand_as(groups.ids)
    return reduce(ones, groups, "sum").clamp(min=1)


def mean(src: Tensor, groups: Groups, out: Tensor | None, rounds_down: bool) -> Tensor:
    """Divides each sum, with `out` in it, by the count. Integers round down, or towards zero."""
    is_integer = not (src.is_floating_point() or src.is_complex())
    # The kernels' gradient of a mean sorts an index of elements, where that of a sum need not.
    is_fused = uses_kernels() and (not src.requires_grad or _kernels.selects_rows(src, groups))
    if is_fused and out is None and not (is_integer and rounds_down):
        return _kernels.reduce(src, groups, "mean")

    # The sum may leave the range of a dtype that holds the mean.
    start: Tensor | None = None
    if out is not None:
        # It is checked before the sum, which may be made in it.
        if out.dtype != src.dtype:
            raise TypeError(f"out is {out.dtype}, but must be {src.dtype}")
        start = out.long() if is_integer else widened(out)
    total = reduce(src.long() if is_integer else widened(src), groups, "sum", start)
    counts = divisors(Groups(groups.ids, groups.dim, total.size(groups.dim))).to(total.dtype)
    if not is_integer:
        result = total / counts
    elif rounds_down:
        result = total.div(counts, rounding_mode="floor")
    else:
        result = total.div(counts, rounding_mode="trunc")
    return deliver(result.to(src.dtype), out)


def extremum(
    src: Tensor, groups: Groups, reduction: str, out: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Returns each group's min or max and its first position. `out` wins a tie."""
    if uses_kernels():
        best, arg = _kernels.extremum(src, groups, reduction)
    else:
        best, arg = _portable.extremum(src, groups, reduction)
    if out is None:
        return best, arg
    check_out(out, best)
    nowhere = arg.new_zeros([1]) + src.size(groups.dim)
    wins = best < out if reduction == "min" else best > out
    if src.is_floating_point():
        wins = wins | best.isnan()
    wins = wins & (arg != nowhere)
    return deliver(torch.where(wins, best, out), out), torch.where(wins, arg, nowhere)


def extremum_alone(src: Tensor, groups: Groups, reduction: str, out: Tensor | None) -> Tensor:
    """The same without the positions, which are found only if a gradient or `out` needs them."""
    if uses_kernels() and out is None and not src.requires_grad:
        return _kernels.reduce(src, groups, reduction)
    return extremum(src, groups, reduction, out)[0]
