"""PyG's gather, scatter, segment and softmax on skatter's kernels.

Each function takes the arguments of PyG's own, and returns None to leave the call to that. So do
calls with a bad index, so that PyG raises the exception that it always has.

The host never waits for a GPU here. Where the CPU looks at the values to take a short cut, a GPU
takes the way that is right for any values, and a bad index is a deferred fault.
"""

from __future__ import annotations

import math
from typing import Any

import torch
import torch_geometric
from torch import Tensor

import skatter
import skatter.torch as sk
from skatter.pyg._deferred import defer, pending, real
from skatter.pyg._forms import Rows, widened_by_autocast
from skatter.pyg._layer_call import INDEX_DTYPES, can_look_at, current_call
from skatter.torch._context import has_memory

_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_DEVICES = {kernel["device"] for kernel in skatter.kernels()}
_REDUCTIONS = {"add": "sum", "amin": "min", "amax": "max"} | {
    name: name for name in ("sum", "mean", "min", "max")
}


def _is_served(x: Any) -> bool:
    """Whether skatter takes these values. Empty ones leave it nothing to do."""
    if pending(x) is not None:
        return True
    return has_memory(x) and x.dtype in _FLOATS and x.device.type in _DEVICES and x.numel() > 0


def _as_index(index: Any, values: Tensor) -> Tensor | None:
    """Returns an ordinary 1-D index that can go with the values, if this is one."""
    if type(index) is torch_geometric.Index:
        index = index.as_tensor()
    if not has_memory(index) or index.dtype not in INDEX_DTYPES:
        return None
    return index if index.ndim == 1 and index.device == values.device else None


def _as_axis(dim: Any, values: Tensor) -> int | None:
    rank = values.ndim
    return dim % rank if type(dim) is int and -rank <= dim < rank else None


def _operand(src: Any, axis: int) -> Tensor | Rows:
    form = pending(src)
    return form if isinstance(form, Rows) and form.axis == axis else real(src)


def _grouping(index: Tensor, count: int | None, with_plan: bool) -> dict[str, Any]:
    """Returns the keywords by which skatter's calls take these groups."""
    if count is None:
        count = int(index.max()) + 1
    if with_plan and (call := current_call()) is not None:
        return {"ids": call.plan(index, count)}
    return {"ids": index, "num_segments": count, "check": "deferred"}


def lift(layer: Any, src: Tensor, index: Tensor) -> Tensor | None:
    """Stands in for the gather by which a layer makes `x_j` of `x`."""
    call = current_call()
    if call is None or call.layer is not layer or not _is_served(src := real(src)):
        return None
    axis, ids = _as_axis(layer.node_dim, src), _as_index(index, src)
    if axis is None or ids is None or len(ids) == 0:
        return None
    plan = call.plan(ids, src.shape[axis])
    # The form gets a copy of the table, or of just these rows if they are fewer.
    if len(ids) < src.shape[axis]:
        src = sk.gather(src, plan, axis=axis)
        plan = call.plan(torch.arange(len(ids), device=ids.device), len(ids))
    else:
        src = src.clone(memory_format=torch.contiguous_format)
    return defer(Rows(call, plan, axis, src))


def _wants_gradient(x: Tensor) -> bool:
    return torch.is_grad_enabled() and x.requires_grad


def _is_finite(x: Tensor) -> bool:
    return all(map(math.isfinite, x.detach().aminmax()))


def _reduce(src: Tensor | Rows, axis: int, **options: Any) -> Tensor:
    if not isinstance(src, Rows):
        return sk.segment_reduce(src, axis=axis, **options)
    result = src.reduce(*src.parts(), **options)
    src.call.count("fused")
    return result


class _IsZero(torch.autograd.Function):
    """Gives 1 for each zero and else 0, in at least float32, and passes its gradient on."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        counter = torch.promote_types(x.dtype, torch.float32)
        return torch.eq(x, 0, out=torch.empty_like(x, dtype=counter))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad


def _extremum(src: Tensor | Rows, axis: int, **options: Any) -> Tensor | None:
    """A min or max with the gradient of `zeros.scatter_reduce_(..., include_self=False)`.

    Ties share that gradient evenly, as skatter's do. But where the result is zero, -0 ties with +0,
    and the zero that the output started with takes a share too. So n ties get 1 / (n + 1) each.
    A result of NaN gives its whole group a gradient of NaN, and on the CPU is left to PyG.
    """

    def run(table: Tensor, weights: Tensor | None, **changes: Any) -> Tensor:
        if isinstance(src, Rows):
            return src.reduce(table, weights, **options | changes)
        return sk.segment_reduce(table, axis=axis, **options | changes)

    table, weights = src.parts() if isinstance(src, Rows) else (src, None)
    looks = can_look_at(table)
    if isinstance(src, Rows) and weights is not None:
        if not (looks and _is_finite(table) and _is_finite(weights)):
            # In PyG, a term that loses gets 0 times its other factor, which is NaN for infinity.
            return _extremum(src.value(), axis, **options)
        if weights.amin() <= 0:
            # The table then does not tell which products are zero, nor their signs.
            if run(table.detach(), weights.detach(), empty_value=1).abs_().amin() == 0:
                return _extremum(src.value(), axis, **options)
            return _reduce(src, axis, **options)

    result = run(table + 0.0, weights)  # The sum turns -0 into +0.
    if looks and result.detach().amax().isnan():
        return None
    if isinstance(src, Rows):
        src.call.count("fused")
    is_zero = _IsZero.apply(table.detach() if looks else table)
    if looks and not is_zero.amax():
        return result
    ties = run(is_zero, None, reduce="sum")
    del is_zero
    with torch.no_grad():
        # This is n / (n + 1) where the result is zero, and 1 elsewhere, so no value changes.
        share = torch.eq(result, 0, out=torch.empty_like(ties)).div_(ties + 1).neg_().add_(1)
    result = result * share.to(result.dtype)
    if looks:
        return result
    # This adds 0 or NaN, and the count leads the gradient of that to each entry of the group.
    return result + (ties * _nan_where(result.isnan(), ties)).to(result.dtype)


def _nan_where(condition: Tensor, like: Tensor) -> Tensor:
    return torch.zeros_like(like).masked_fill_(condition, math.nan)


def scatter(
    src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor | None:
    if type(reduce) is not str or reduce not in _REDUCTIONS or not _is_served(src):
        return None
    axis, ids = _as_axis(dim, src), _as_index(index, src)
    if axis is None or ids is None or len(ids) != src.shape[axis]:
        return None
    # Scalars are summed faster as they come than by a plan.
    options = _grouping(ids, dim_size, with_plan=src.ndim > 1) | {"reduce": _REDUCTIONS[reduce]}
    if options["reduce"] in ("sum", "mean") or not _wants_gradient(src):
        return _reduce(_operand(src, axis), axis, **options)
    if src.is_cuda and torch_geometric.typing.WITH_TORCH_SCATTER:
        # PyG would call torch_scatter, where one of the ties gets the whole gradient.
        return _reduce(_operand(src, axis), axis, rule="first", **options)
    return _extremum(_operand(src, axis), axis, **options)


def segment(src: Tensor, ptr: Tensor, reduce: str = "sum") -> Tensor | None:
    if not _is_served(src) or src.ndim == 0 or (offsets := _as_index(ptr, src)) is None:
        return None
    if reduce in ("sum", "mean"):
        return _reduce(_operand(src, 0), 0, offsets=offsets, reduce=reduce, check="deferred")
    # How PyTorch's segment_reduce shares a gradient between ties depends on the gradient's sign.
    if reduce not in ("min", "max") or _wants_gradient(src):
        return None
    result = _reduce(_operand(src, 0), 0, offsets=offsets, reduce=reduce, check="deferred")
    # Without torch_scatter, PyG takes any infinite result for that of an empty group.
    if torch_geometric.typing.WITH_TORCH_SCATTER:
        return result
    return result.masked_fill_(result.isinf(), 0)


def softmax(
    src: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    num_nodes: int | None = None,
    dim: int = 0,
) -> Tensor | None:
    if not _is_served(src := real(src)):
        return None
    axis, groups = _as_axis(dim, src), _as_index(index if ptr is None else ptr, src)
    if axis is None or groups is None:
        return None
    if ptr is None:
        if len(groups) != src.shape[axis]:
            return None
        options = _grouping(groups, num_nodes, with_plan=True)
    elif axis != 0 or len(groups) < 2 or not can_look_at(groups):
        return None
    elif (groups[0], groups[-1]) == (0, len(src)):
        options = {"offsets": groups}
    else:
        return None
    # PyG has rules of its own for infinite scores. A group of only -inf gives NaN, for one.
    if not can_look_at(src):
        scores = src.detach()
        peaks = sk.segment_reduce(scores, axis=axis, reduce="max", **options)
        marks = _nan_where(peaks == -math.inf, peaks)
        src = src + sk.segment_reduce_backward(marks, scores, axis=axis, **options)[0]
    elif not _is_finite(src):
        return None
    result = sk.segment_softmax(widened_by_autocast(src), axis=axis, **options)
    # skatter's backward pass reads the result, while PyG's lets the caller change it in place.
    return result.clone() if result.requires_grad else result
