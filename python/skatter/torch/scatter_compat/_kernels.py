"""The steps that the functions are made of, as calls of skatter.torch.

An index takes one of three forms. A *shared* one varies along `dim` alone. An index of *rows* may
also vary along the axes before `dim`, and selects whole slices. Any other selects elements. No form
is expanded in memory.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

import skatter.torch as sk
from skatter.torch.scatter_compat._groups import Groups, compact, resized, resolved_size, with_rank

_T = TypeVar("_T")

# The search for an arg takes about this many elements at a time, so its temporaries stay in cache.
_BLOCK = 1 << 17


def _deferred(function: Callable[..., _T], *arguments: Any, **keywords: Any) -> _T:
    """Like torch_scatter's kernels, the call does not wait for a GPU to check its index."""
    return function(*arguments, check="deferred", **keywords)


def _are_ones(extents: tuple[int, ...]) -> bool:
    return all(extent == 1 for extent in extents)


def _is_shared(ids: Tensor, dim: int) -> bool:
    return _are_ones(ids.shape[:dim]) and _are_ones(ids.shape[dim + 1 :])


@torch.jit.unused
def selects_rows(src: Tensor, groups: Groups) -> bool:
    """Whether the index is shared or one of rows, which the segment operations can take."""
    ids, dim, _ = groups
    is_wide = not _are_ones(src.shape[dim + 1 :])
    return _is_shared(ids, dim) or (is_wide and _are_ones(ids.shape[dim + 1 :]))


def _zeros(like: Tensor, shape: Sequence[int]) -> Tensor:
    """They take no memory."""
    return torch.zeros((), dtype=like.dtype, device=like.device).expand(shape)


def _starts(batch: Sequence[int], step: int, device: torch.device) -> Tensor:
    """Where each example of a batch starts, if they are `step` long and laid end to end."""
    return torch.arange(math.prod(batch), device=device).view(*batch, 1) * step


def _joined(index: Tensor, bound: int, starts: Tensor) -> Tensor:
    """Adds each example's start to its row of `index`, and makes one vector of the rows."""
    # The look-up adds nothing, but raises for a value that would reach into another example.
    return (_deferred(sk.gather, _zeros(starts, [bound]), index) + index + starts).flatten()


def _by_segments(function: Callable[..., Any], src: Tensor, groups: Groups, **keywords: Any) -> Any:
    """Calls a segment operation, for groups whose index selects rows."""
    ids, dim, size = groups
    if _is_shared(ids, dim):
        # To infer the size waits for a GPU in any case.
        check = True if size is None else "deferred"
        return function(src, ids.flatten(), axis=dim, num_segments=size, check=check, **keywords)
    batch, size = src.shape[:dim], resolved_size(groups)
    ids = _joined(ids.flatten(dim), size, _starts(batch, size, src.device))
    results = _deferred(
        function, src.flatten(0, dim), ids, num_segments=math.prod(batch) * size, **keywords
    )
    shape = src.shape if function is sk.segment_softmax else resized(src, dim, size)
    if not isinstance(results, tuple):
        return results.view(shape)
    best, arg = (x.view(shape) for x in results)
    return best, arg - with_rank(_starts(batch, src.shape[dim], src.device), src.ndim, dim)


def _scatter(target: Tensor, src: Tensor, groups: Groups, **keywords: Any) -> Tensor:
    ids, dim, _ = groups
    # As in `scatter_add_`, a target may be larger than `src`. Only scatter_elements takes that.
    if selects_rows(src, groups) and resized(target, dim, 0) == resized(src, dim, 0):
        return _deferred(
            sk.scatter, target, ids.flatten(dim), src, axis=dim, batch_dims=dim, **keywords
        )
    return _deferred(sk.scatter_elements, target, ids.expand_as(src), src, axis=dim, **keywords)


def _rule(reduction: str) -> dict[str, str]:
    return {"rule": "first"} if reduction in ("min", "max") else {}


@torch.jit.unused
def reduce(src: Tensor, groups: Groups, reduction: str) -> Tensor:
    """An empty group gives 0, or 1 for prod. Each form of index gives the same bits."""
    if _is_shared(groups.ids, groups.dim):
        return _by_segments(sk.segment_reduce, src, groups, reduce=reduction, **_rule(reduction))
    empty = torch.full((), reduction == "prod", dtype=src.dtype, device=src.device)
    target = empty.expand(resized(src, groups.dim, resolved_size(groups)))
    return _scatter(target, src, groups, reduce=reduction, include_self=False, **_rule(reduction))


@torch.jit.unused
def accumulate(src: Tensor, groups: Groups, reduction: str, out: Tensor) -> Tensor:
    """Reduces each group into `out`, in place."""
    return _scatter(out, src, groups, reduce=reduction, out=out)


@torch.jit.unused
def spread(values: Tensor, groups: Groups) -> Tensor:
    """Gives each element the value of its group."""
    ids, dim, _ = groups
    if selects_rows(values, groups):
        return _deferred(sk.gather, values, ids.flatten(dim), axis=dim, batch_dims=dim)
    return _deferred(
        sk.gather_elements, values, ids.expand(resized(values, dim, ids.size(dim))), axis=dim
    )


@torch.jit.unused
def gather(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    """Selects slices along the last axis of `index`."""
    return _deferred(sk.gather, src, index, axis=index.ndim - 1, batch_dims=index.ndim - 1, out=out)


def _blocks(dim: int, src: Tensor, *others: Tensor) -> list[tuple[Tensor, ...]]:
    """Cuts `src` along an axis other than `dim`, and likewise tensors that broadcast along it."""
    # A compiler fuses the temporaries away, and a loop would tie its graph to one shape.
    if torch.compiler.is_compiling() or src.numel() <= _BLOCK:
        return [(src, *others)]
    count = math.ceil(src.numel() / _BLOCK)
    # The outermost axis that is long enough, or else the longest.
    axis = max((i for i in range(src.ndim) if i != dim), key=lambda i: min(src.shape[i], count))
    extent = src.shape[axis]
    step = math.ceil(extent / count)
    return [
        tuple(
            x if x.shape[axis] == 1 else x.narrow(axis, start, min(step, extent - start))
            for x in (src, *others)
        )
        for start in range(0, extent, step)
    ]


def _first_winners(src: Tensor, groups: Groups, best: Tensor) -> Tensor:
    """Returns the first position in each group that holds `best`, or the extent of `dim`."""
    ids, dim, size = groups
    entries = src.shape[dim]
    arg = torch.full_like(best, entries, dtype=torch.int32)
    positions = with_rank(torch.arange(entries, dtype=arg.dtype, device=src.device), src.ndim, dim)
    for values, block_ids, block_best, first in _blocks(dim, src, ids, best, arg):
        block = Groups(block_ids.contiguous(), dim, size)
        wanted = spread(block_best, block)
        wins = values == wanted
        if src.is_floating_point():
            # -0 does not tie with +0, and NaN ties with NaN.
            wins = (wins & (values.signbit() == wanted.signbit())) | values.isnan()
        _scatter(first, torch.where(wins, positions, entries), block, reduce="min", out=first)
    return arg.long()


def _with_gradient(src: Tensor, dim: int, best: Tensor, arg: Tensor) -> tuple[Tensor, Tensor]:
    """Reads the winners from `src` again, so that the backward pass needs only their positions."""
    if src.requires_grad:
        best = _deferred(sk.gather_elements, src, arg, axis=dim, out_of_range="drop")
    return best, arg


def _without_gradient(src: Tensor) -> Tensor:
    # A tensor that requires no gradient may still have a tangent, which `detach` would drop.
    return src.detach() if src.requires_grad else src


@torch.jit.unused
def extremum(src: Tensor, groups: Groups, reduction: str) -> tuple[Tensor, Tensor]:
    """Returns each group's min or max and its first position, or 0 and the extent of `dim`."""
    dim, values = groups.dim, _without_gradient(src)
    if selects_rows(src, groups):
        keywords = {"reduce": reduction, "return_arg": True, "rule": "first"}
        best, arg = _by_segments(sk.segment_reduce, values, groups, **keywords)
        arg = arg.masked_fill(arg < 0, src.shape[dim])
    else:
        best = reduce(values, groups, reduction)
        arg = _first_winners(src.detach(), groups, best.detach())
    return _with_gradient(src, dim, best, arg)


def _unsaved(x: Tensor) -> Tensor:
    """Parts what autograd saves from what the caller holds, and may go on to change in place."""
    return x.clone() if x.requires_grad and torch.is_grad_enabled() else x


@torch.jit.unused
def softmax(src: Tensor, groups: Groups, log: bool) -> Tensor:
    """The index has to select rows."""
    return _unsaved(_by_segments(sk.segment_softmax, src, groups, log=log))


@torch.jit.unused
def logsumexp(src: Tensor, groups: Groups, empty: float) -> Tensor:
    """The index has to select rows."""
    keywords = {"reduce": "logsumexp", "empty_value": empty}
    return _by_segments(sk.segment_reduce, _unsaved(src), groups, **keywords)


class _Offsets:
    """The rows of an `indptr` as one vector of offsets.

    Rows that differ are laid end to end, and so are the entries that they cut up. The entries
    between the last offset of a row and the first of the next make one more segment, a *gap*.
    """

    def __init__(self, src: Tensor, indptr: Tensor, entries: int) -> None:
        self.dim = dim = indptr.ndim - 1
        self.batch = src.shape[:dim]
        if indptr.shape[dim] == 0:
            indptr = indptr.new_zeros(resized(indptr, dim, 1))
        self.segments = indptr.shape[dim] - 1
        indptr.expand(*self.batch, -1)  # This raises for offsets of the wrong shape.
        indptr = compact(indptr, dim)
        self.are_joined = not _is_shared(indptr, dim)
        if self.are_joined:
            self.starts = _starts(self.batch, entries, src.device)
            end = self.starts.new_zeros(1) + math.prod(self.batch) * entries
            self.vector = torch.cat([_joined(indptr, entries + 1, self.starts), end])
        else:
            self.vector = indptr.flatten()

    def reduce(self, src: Tensor, **keywords: Any) -> Any:
        if not self.are_joined:
            return _deferred(sk.segment_reduce, src, offsets=self.vector, axis=self.dim, **keywords)
        results = _deferred(
            sk.segment_reduce, src.flatten(0, self.dim), offsets=self.vector, **keywords
        )
        if not isinstance(results, tuple):
            return self._without_gaps(results)
        best, arg = map(self._without_gaps, results)
        return best, arg - with_rank(self.starts, arg.ndim, self.dim)

    def _without_gaps(self, x: Tensor) -> Tensor:
        x = x.unflatten(0, (*self.batch, self.segments + 1))
        return x.narrow(self.dim, 0, self.segments).contiguous()

    def spread(self, values: Tensor, entries: int) -> Tensor:
        """Gives each entry its segment's slice of the floats `values`, as a sum's gradient does."""
        dim, shape = self.dim, resized(values, self.dim, entries)
        data = _zeros(values, shape)
        if self.are_joined:
            gaps = values.new_zeros(resized(values, dim, 1))
            values = torch.cat([values, gaps], dim).flatten(0, dim)
            data, dim = data.flatten(0, dim), 0
        result: Tensor = _deferred(
            sk.segment_reduce_backward, values, data, offsets=self.vector, axis=dim
        )[0]
        return result.view(shape) if self.are_joined else result


@torch.jit.unused
def reduce_by_offsets(src: Tensor, indptr: Tensor, reduction: str) -> Tensor:
    offsets = _Offsets(src, indptr, src.shape[indptr.ndim - 1])
    return offsets.reduce(src, reduce=reduction, **_rule(reduction))


@torch.jit.unused
def extremum_by_offsets(src: Tensor, indptr: Tensor, reduction: str) -> tuple[Tensor, Tensor]:
    dim = indptr.ndim - 1
    offsets, values = _Offsets(src, indptr, src.shape[dim]), _without_gradient(src)
    best, arg = offsets.reduce(values, reduce=reduction, return_arg=True, rule="first")
    return _with_gradient(src, dim, best, arg.masked_fill(arg < 0, src.shape[dim]))


@torch.jit.unused
def spread_by_offsets(values: Tensor, indptr: Tensor, entries: int) -> Tensor:
    """Gives each entry the slice of its segment, or 0 if it is in none."""
    offsets = _Offsets(values, indptr, entries)
    dim, segments = offsets.dim, offsets.segments
    if values.shape[dim] != segments:
        if values.shape[dim] != 0 or entries != 0:
            raise ValueError(
                f"src has {values.shape[dim]} slices along axis {dim}, "
                f"but indptr has {segments} segments"
            )
        # An empty `src` serves any number of empty segments. The sum keeps it in autograd's graph.
        values = values.sum(dim, keepdim=True, dtype=values.dtype)
        values = values.expand(resized(values, dim, segments))
    if values.is_floating_point():
        return offsets.spread(_unsaved(values), entries)
    # Other dtypes have no gradient kernel, so the segments' numbers are spread and then looked up.
    numbers = torch.arange(1, segments + 1, dtype=torch.float64, device=values.device)
    batch = offsets.batch if offsets.are_joined else (1,) * dim
    ids = offsets.spread(numbers.expand(*batch, segments), entries).long() - 1
    return _deferred(sk.gather, values, ids, axis=dim, batch_dims=dim, out_of_range="drop")
