"""Reads the arguments that say which elements form a group, and chooses what computes the call."""

from typing import NamedTuple

import torch
from torch import Tensor

from skatter.torch._context import is_portable


class Groups(NamedTuple):
    """The groups of a tensor's elements along the axis `dim`, which is not negative."""

    # It has the tensor's rank and its extent along `dim`, and broadcasts along the other axes.
    ids: Tensor
    dim: int
    # The number of groups along `dim`, or None for the largest id + 1.
    size: int | None


def uses_kernels() -> bool:
    """False in a graph that has to run without skatter, which gets PyTorch's own operators."""
    if torch.jit.is_scripting():
        return False
    else:  # TorchScript leaves this branch out.
        return not is_portable()


def as_size(size: Tensor) -> int:
    """Reads a 0-d tensor as an extent, in such a way that no tracer takes it for a constant."""
    if torch.jit.is_scripting():
        return int(size)
    else:
        return size if torch.jit.is_tracing() else size.item()


def largest(values: Tensor, floor: int) -> Tensor:
    """Returns the largest of `values` and `floor`, with no branch for a tracer to miss."""
    if uses_kernels() and values.numel() > 0:
        return values.max().long().clamp(min=floor)
    return torch.cat([values.flatten(), values.new_full([1], floor)]).max().long()


def resolved_size(groups: Groups) -> int:
    size = groups.size
    return as_size(largest(groups.ids, -1) + 1) if size is None else size


def resized(x: Tensor, dim: int, extent: int) -> list[int]:
    """Returns the shape of `x`, with another extent along `dim`."""
    shape = list(x.shape)
    shape[dim] = extent
    return shape


def is_narrow_float(x: Tensor) -> bool:
    return x.dtype == torch.float16 or x.dtype == torch.bfloat16


def widened(x: Tensor) -> Tensor:
    """16-bit floats are computed in float32, as they are in the kernels."""
    return x.float() if is_narrow_float(x) else x


def integers(index: Tensor) -> Tensor:
    """Converts an index to a dtype that all of PyTorch's arithmetic takes."""
    if index.dtype == torch.int64 or index.dtype == torch.int32:
        return index
    # `torch.tensor([])` is float32, though it holds no float.
    if index.is_complex() or (index.is_floating_point() and index.numel() > 0):
        raise TypeError(f"an index must hold integers, but this one is {index.dtype}")
    return index.long()


def with_rank(index: Tensor, rank: int, dim: int) -> Tensor:
    """Adds axes of extent 1 to `index`. A 1-D one lies along `dim`; others start at axis 0."""
    before = dim if index.dim() == 1 else 0
    after = rank - index.dim() - before
    for _ in range(before):
        index = index.unsqueeze(0)
    for _ in range(after):
        index = index.unsqueeze(-1)
    return index


@torch.jit.unused
def compact(index: Tensor, dim: int) -> Tensor:
    """Undoes an `expand` along the axes other than `dim`, so that the kernels move whole rows."""
    # An exported program does not check the strides of its inputs, so it cannot rely on them.
    if not torch.compiler.is_exporting():
        for axis in range(index.dim()):
            if axis != dim and index.stride(axis) == 0 and index.shape[axis] > 1:
                index = index.narrow(axis, 0, 1)
    return index


def last_axis(index: Tensor, src: Tensor, name: str) -> int:
    """The segment forms work along the last axis of their index."""
    if index.dim() < 1 or index.dim() > src.dim():
        raise ValueError(f"{name} has rank {index.dim()}, but must have from 1 to {src.dim()} axes")
    return index.dim() - 1


def group(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None) -> Groups:
    rank = src.dim()
    if dim < -rank or dim >= rank:
        raise IndexError(f"dim is {dim}, but src has rank {rank}")
    if dim < 0:
        dim += rank
    if out is not None:
        dim_size = out.size(dim)
    if not torch.jit.is_scripting() and dim_size is not None:
        if isinstance(dim_size, Tensor):
            dim_size = as_size(dim_size)
        # In a graph the size may not be known until it runs.
        if uses_kernels() and not torch.compiler.is_compiling() and dim_size < 0:
            raise ValueError(f"dim_size is {dim_size}, but cannot be negative")

    ids = with_rank(index, rank, dim)
    if uses_kernels():
        ids.expand_as(src)  # This raises for an index of the wrong shape.
        ids = compact(ids, dim)
    ids = integers(ids)
    return Groups(ids.expand(resized(ids, dim, src.size(dim))), dim, dim_size)
