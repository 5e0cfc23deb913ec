"""The overrides whose index has a value for each element: ATen's scatters, and gather."""

from torch import Tensor

import skatter
from skatter.torch._overrides._operands import (
    BAD_SHAPES,
    Reduction,
    converted,
    detached,
    indexing_condition,
    reduce_reason,
    updates_condition,
)

# The reductions by the names that `scatter` has for them.
SCATTER_REDUCTIONS: dict[str | None, Reduction] = {None: "assign", "add": "sum", "multiply": "prod"}


def _condition(
    out: Tensor | None, target: Tensor, dim: int, index: Tensor, src: Tensor | complex, reduce: str
) -> str | None:
    reason = indexing_condition(target, dim, index, reduce)
    if reason or not isinstance(src, Tensor):
        return reason
    if src.shape != index.shape and (
        src.ndim != index.ndim or any(a < b for a, b in zip(src.shape, index.shape, strict=True))
    ):
        return BAD_SHAPES
    return updates_condition(out, target, index, src)


def scatter_reduce_condition(
    out: Tensor | None,
    target: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool = True,
) -> str | None:
    if reduce not in ("sum", "prod", "mean", "amin", "amax"):
        return reduce_reason(reduce)
    return _condition(out, target, dim, index, src, reduce)


def scatter_reduce(
    out: Tensor | None,
    target: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: Reduction,
    include_self: bool = True,
) -> Tensor:
    src = detached(src)
    if src.shape != index.shape:  # PyTorch ignores what lies past the index.
        src = src.as_strided(index.shape, src.stride())
    return skatter.scatter_elements(
        detached(target),
        index,
        src,
        reduce=reduce,
        axis=dim,
        include_self=include_self,
        check="deferred",
        out=out,
    )


def scatter_add_condition(
    out: Tensor | None, target: Tensor, dim: int, index: Tensor, src: Tensor
) -> str | None:
    return _condition(out, target, dim, index, src, "sum")


def scatter_add(out: Tensor | None, target: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter_reduce(out, target, dim, index, src, "sum")


def scatter_condition(
    out: Tensor | None,
    target: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | complex,
    reduce: str | None = None,
) -> str | None:
    if reduce not in SCATTER_REDUCTIONS:
        return reduce_reason(str(reduce))
    return _condition(out, target, dim, index, src, SCATTER_REDUCTIONS[reduce])


def scatter(
    out: Tensor | None,
    target: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | complex,
    reduce: str | None = None,
) -> Tensor:
    if not isinstance(src, Tensor):
        src = converted(src, target).expand(index.shape)
    return scatter_reduce(out, target, dim, index, src, SCATTER_REDUCTIONS[reduce])


def gather_condition(
    out: Tensor | None, data: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> str | None:
    if data.ndim > 1 and dim in (-1, data.ndim - 1):
        return "PyTorch gathers as fast along the last dimension"
    return indexing_condition(data, dim, index)


def gather(
    out: Tensor | None, data: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> Tensor:
    return skatter.gather_elements(detached(data), index, axis=dim, check="deferred", out=out)
