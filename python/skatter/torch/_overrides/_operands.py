"""What the overrides have in common: which tensors they take, and how they hand them to skatter.

skatter accepts more than PyTorch does, such as updates that broadcast, or a uint8 index. The
conditions refuse those calls, so that PyTorch raises its errors for them.
"""

from typing import Literal

import torch
from torch import Tensor

from skatter.torch._context import private

_is_alias_of = private("_C._is_alias_of")

# What the kernels are given as `reduce`, once a condition has let it through.
Reduction = Literal["assign", "sum", "prod", "amin", "amax", "mean"]

FLOATS = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.float64})
REALS = FLOATS | {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
NUMBERS = REALS | {torch.bool, torch.complex64, torch.complex128}
INDICES = frozenset({torch.int32, torch.int64})

# The dtypes that each reduction has in all of PyTorch's scatters, on both devices, with skatter's
# meaning. PyTorch's mean of integers rounds down, where skatter's rounds towards zero.
DTYPES = {
    "assign": NUMBERS,
    "sum": NUMBERS,
    "prod": REALS,
    "amin": REALS,
    "amax": REALS,
    "mean": FLOATS,
}

BAD_SHAPES = "the shapes do not fit"
BAD_INDEX = "the index is not int32 or int64"
EMPTY = "a tensor is empty"


def dtype_reason(dtype: torch.dtype) -> str:
    return f"the dtype is {dtype}"


def reduce_reason(reduce: str) -> str:
    return f"reduce is {reduce!r}"


def indexing_condition(data: Tensor, dim: int, index: Tensor, reduce: str = "assign") -> str | None:
    """Why skatter does not read or write `data` at `index`, or None if it does."""
    if data.dtype not in DTYPES[reduce]:
        return dtype_reason(data.dtype)
    if index.dtype not in INDICES:
        return BAD_INDEX
    rank = data.ndim
    if not -rank <= dim < rank:
        return "the tensor has no such dimension"
    # PyTorch skips some of its checks for these, and there is nothing to compute.
    if index.numel() == 0 or data.numel() == 0:
        return EMPTY
    return None


def updates_condition(
    written: Tensor | None, target: Tensor, index: Tensor, updates: Tensor
) -> str | None:
    """Why skatter does not scatter `updates`, whatever their shape, or None if it does."""
    if updates.dtype is not target.dtype:
        return "the dtypes differ"
    # skatter would miss an overlap with an input of which it is given only a part, or a copy.
    if written is not None and (_is_alias_of(written, updates) or _is_alias_of(written, index)):
        return "the result shares its storage with an input"
    return None


def detached(tensor: Tensor) -> Tensor:
    """Autograd has recorded the operator by now, but its inputs still say `requires_grad`."""
    return tensor.data if tensor.requires_grad else tensor


def converted(number: complex, like: Tensor) -> Tensor:
    """`number` in the dtype of `like`, rounded or refused as PyTorch's kernels do."""
    # PyTorch fills a tensor of one element by a shortcut, which does not check for overflow.
    return like.new_full((2,), number)[0]
