"""PyG's gather, scatter, segment and softmax on skatter's kernels.

Each function takes the arguments of PyG's own, and returns None to leave the call to that. So do
calls with a bad index, so that PyG raises the exception that it always has.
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
from skatter.pyg._layer_call import INDEX_DTYPES, current_call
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
    if not (has_memory(x) and x.dtype in _FLOATS and x.device.type in _DEVICES and x.numel() > 0):
        return False
    # These calls wait for the GPU, which the capture of a CUDA graph does not allow.
    return not (x.is_cuda and torch.cuda.is_current_stream_capturing())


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
    return {"ids": index, "num_segments": count}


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


def _extremum(src: Tensor | Rows, axis: int, **options: Any) -> Tensor | None:
    """A min or max with the gradient of `zeros.scatter_reduce_(..., include_self=False)`.

    Ties share that gradient evenly, as skatter's do. But where the result is zero, -0 ties with +0,
    and the zero that the output started with takes a share too. So n ties get 1 / (n + 1) each.
    A result of NaN gives its whole group a gradient of NaN, and is left to PyG.
    """

    def run(table: Tensor, weights: Tensor | None, **changes: Any) -> Tensor:
        if isinstance(src, Rows):
            return src.reduce(table, weights, **options | changes)
        return sk.segment_reduce(table, axis=axis, **options | changes)

    table, weights = src.parts() if isinstance(src, Rows) else (src, None)
    if isinstance(src, Rows) and weights is not None:
        if not (_is_finite(table) and _is_finite(weights)):
            # In PyG, a term that loses gets 0 times its other factor, which is NaN for infinity.
            return _extremum(src.value(), axis, **options)
        if weights.amin() <= 0:
            # The table then does not tell which products are zero, nor their signs.
            if run(table.detach(), weights.detach(), empty_value=1).abs_().amin() == 0:
                return _extremum(src.value(), axis, **options)
            return _reduce(src, axis, **options)

    result = run(table + 0.0, weights)  # The sum turns -0 into +0.
    if result.detach().amax().isnan():
        return None
    if isinstance(src, Rows):
        src.call.count("fused")
    with torch.no_grad():
        counter = torch.promote_types(table.dtype, torch.float32)
        is_zero = torch.eq(table, 0, out=torch.empty_like(table, dtype=counter))
        if not is_zero.amax():
            return result
        ties = run(is_zero, None, reduce="sum")
        del is_zero
        # This is n / (n + 1) where the result is zero, and 1 elsewhere, so no value changes.
        share = torch.eq(result, 0, out=torch.empty_like(ties)).div_(ties.add_(1)).neg_().add_(1)
        del ties
    return result * share.to(result.dtype)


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
        return _reduce(_operand(src, 0), 0, offsets=offsets, reduce=reduce)
    # How PyTorch's segment_reduce shares a gradient between ties depends on the gradient's sign.
    if reduce not in ("min", "max") or _wants_gradient(src):
        return None
    result = _reduce(_operand(src, 0), 0, offsets=offsets, reduce=reduce)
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
    elif axis == 0 and len(groups) > 1 and (groups[0], groups[-1]) == (0, len(src)):
        options = {"offsets": groups}
    else:
        return None
    # PyG has rules of its own for infinite scores. A group of only -inf gives NaN, for one.
    if not _is_finite(src):
        return None
    result = sk.segment_softmax(widened_by_autocast(src), axis=axis, **options)
    # skatter's backward pass reads the result, while PyG's lets the caller change it in place.
    return result.clone() if result.requires_grad else result
