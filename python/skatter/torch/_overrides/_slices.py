"""The overrides whose index selects whole slices: ATen's index_add and its relatives."""

import torch
from torch import Tensor

import skatter
from skatter.torch._overrides._operands import (
    BAD_SHAPES,
    Reduction,
    converted,
    detached,
    dtype_reason,
    indexing_condition,
    reduce_reason,
    updates_condition,
)

NOT_A_VECTOR = "the index is not a vector"


def _scatter_condition(
    out: Tensor | None, target: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str
) -> str | None:
    if reason := indexing_condition(target, dim, index, reduce):
        return reason
    if index.ndim != 1:
        return NOT_A_VECTOR
    shape = list(target.shape)
    shape[dim] = index.numel()
    if list(source.shape) != shape:
        return BAD_SHAPES
    return updates_condition(out, target, index, source)


def index_reduce_condition(
    out: Tensor | None,
    target: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool = True,
) -> str | None:
    if reduce not in ("prod", "mean", "amin", "amax"):
        return reduce_reason(reduce)
    return _scatter_condition(out, target, dim, index, source, reduce)


def index_reduce(
    out: Tensor | None,
    target: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: Reduction,
    include_self: bool = True,
) -> Tensor:
    return skatter.scatter(
        detached(target),
        index,
        detached(source),
        reduce=reduce,
        axis=dim,
        include_self=include_self,
        check="deferred",
        out=out,
    )


def index_add_condition(
    out: Tensor | None, target: Tensor, dim: int, index: Tensor, source: Tensor, alpha: complex = 1
) -> str | None:
    # Integers do not round, and PyTorch has its own rules for converting `alpha` to them.
    if alpha != 1 and not (target.is_floating_point() or target.is_complex()):
        return f"alpha is not 1, and {dtype_reason(target.dtype)}"
    return _scatter_condition(out, target, dim, index, source, "sum")


def index_add(
    out: Tensor | None, target: Tensor, dim: int, index: Tensor, source: Tensor, alpha: complex = 1
) -> Tensor:
    if alpha != 1:
        source = source * converted(alpha, source)
    return index_reduce(out, target, dim, index, source, "sum")


def index_copy_condition(
    out: Tensor | None, target: Tensor, dim: int, index: Tensor, source: Tensor
) -> str | None:
    if index.dtype is not torch.int64:
        return "the index is not int64"
    return _scatter_condition(out, target, dim, index, source, "assign")


def index_copy(
    out: Tensor | None, target: Tensor, dim: int, index: Tensor, source: Tensor
) -> Tensor:
    return index_reduce(out, target, dim, index, source, "assign")


def index_select_condition(out: Tensor | None, data: Tensor, dim: int, index: Tensor) -> str | None:
    return indexing_condition(data, dim, index) if index.ndim == 1 else NOT_A_VECTOR


def index_select(out: Tensor | None, data: Tensor, dim: int, index: Tensor) -> Tensor:
    return skatter.gather(detached(data), index, axis=dim, check="deferred", out=out)


def index_put_condition(
    out: Tensor,
    target: Tensor,
    indices: list[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> str | None:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if not given or len(indices) > target.ndim:
        return BAD_SHAPES
    for dim, index in given.items():
        if index.dtype is torch.bool:
            return "the index is a mask"
        if reason := indexing_condition(target, dim, index):
            return reason
        if reason := updates_condition(out, target, index, values):
            return reason
    # skatter would expand them in memory, which is worthwhile only to make a sum repeatable.
    if not accumulate and len({index.shape for index in given.values()}) > 1:
        return "an assignment's indices broadcast"
    return None


def index_put(
    out: Tensor,
    target: Tensor,
    indices: list[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    """`target[indices] = values`, or the sum that is the backward pass of `x[indices]`."""
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    reduce: Reduction = "sum" if accumulate else "assign"
    if len(given) == 1:
        ((dim, index),) = given.items()
        skatter.scatter(
            out,
            index,
            detached(values),
            reduce=reduce,
            axis=dim,
            wrap_negative=True,
            check="deferred",
            out=out,
        )
    else:
        _put_at_coordinates(out, given, detached(values), reduce)
    return out


def _put_at_coordinates(
    target: Tensor, indices: dict[int, Tensor], values: Tensor, reduce: Reduction
) -> None:
    """Scatters by one index for each of several dimensions, which scatter_nd wants in front."""
    dims = list(indices)
    coordinates = torch.stack(torch.broadcast_tensors(*indices.values())).movedim(0, -1)
    entries = coordinates.shape[:-1]
    target = target.movedim(dims, list(range(len(dims))))
    slices = target.shape[len(dims) :]
    # As in NumPy, the entries' axes of `values` stand where the indexed dimensions were if those
    # are adjacent, and in front if they are not.
    place = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
    values = values.expand(slices[:place] + entries + slices[place:])
    values = values.movedim(list(range(place, place + len(entries))), list(range(len(entries))))
    skatter.scatter_nd(
        target, coordinates, values, reduce=reduce, wrap_negative=True, check="deferred", out=target
    )
