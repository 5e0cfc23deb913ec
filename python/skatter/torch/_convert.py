"""Makes tensors of the numbers, lists and arrays that a call may be given, by skatter's rules.

torch.compile traces this code, so it cannot leave the work to the extension.
"""

from __future__ import annotations

import math
import numbers
import operator
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

Check: TypeAlias = bool | Literal["deferred"]
# An operator takes `check` as its place here.
CHECKS: tuple[Check, ...] = (False, True, "deferred")

_LARGEST_DOUBLE = torch.finfo(torch.float64).max
_LISTS = (list, tuple, range)
_NUMBERS = (int, float, complex, torch.SymInt, torch.SymFloat)


def as_tensor(x: Any, name: str, device: torch.device | None) -> Tensor:
    """Converts an array or a list, which keeps its own dtype."""
    if isinstance(x, torch.fx.Proxy):
        raise TypeError(
            f"{name} is a value of torch.fx.symbolic_trace, which can record this call only where "
            "it is spelled skatter.torch.<function>(...), or its caller is under torch.fx.wrap"
        )
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored; pass x.filled(0)")
    if isinstance(x, np.ndarray):
        # PyTorch has neither negative strides nor read-only tensors.
        x = x.copy()
    elif hasattr(x, "__dlpack__"):
        x = torch.from_dlpack(x)
    elif x is None or isinstance(x, str):
        raise TypeError(f"{name} must be a tensor, not {x!r}")
    return torch.as_tensor(x, device=device)


def as_values(x: Any, name: str, like: Tensor) -> Tensor:
    """Converts the values that go with `like`. Numbers and lists take its dtype."""
    if isinstance(x, _LISTS):
        return torch.tensor(_elements(x, name, like.dtype), dtype=like.dtype, device=like.device)
    if isinstance(x, (*_NUMBERS, numbers.Number, np.generic)):
        # Unlike torch.tensor, this does not wait for a GPU.
        return torch.full((), as_element(x, name, like.dtype), dtype=like.dtype, device=like.device)
    return as_tensor(x, name, like.device)


def as_index(x: Any, name: str, device: torch.device | None) -> Tensor:
    index = x if isinstance(x, Tensor) else as_tensor(x, name, device)
    # PyTorch gives an empty list a float dtype.
    return index.long() if index.is_floating_point() and index.numel() == 0 else index


def _elements(x: Any, name: str, dtype: torch.dtype) -> Any:
    if isinstance(x, _LISTS):
        return [_elements(item, name, dtype) for item in x]
    return as_element(x, name, dtype)


def as_element(x: Any, name: str, dtype: torch.dtype) -> Any:
    """Returns the number that `dtype` has for `x`, where PyTorch would overflow or truncate."""
    if isinstance(x, (Tensor, np.ndarray, np.generic)):
        x = x.item()
    if not isinstance(x, _NUMBERS):
        if not isinstance(x, numbers.Number):
            raise TypeError(f"{name}: expected a number, got {x!r}")
        x = complex(x)  # type: ignore[call-overload]
    real, imaginary = (x.real, x.imag) if isinstance(x, complex) else (x, 0)
    if dtype.is_complex:
        parts: Any = (_as_float(real, dtype), _as_float(imaginary, dtype))
        element: Any = None if None in parts else complex(*parts)
    elif imaginary != 0:
        element = None
    else:
        element = _as_float(real, dtype) if dtype.is_floating_point else _as_integer(real, dtype)
    if element is None:
        raise ValueError(f"{name}: {str(dtype).removeprefix('torch.')} cannot hold {x!r}")
    return element


def _as_float(x: Any, dtype: torch.dtype) -> Any:
    limits = torch.finfo(dtype)
    if limits.bits >= 32 and -limits.max <= x <= limits.max:
        return x * 1.0
    magnitude = abs(x)
    if magnitude == 0 or magnitude == math.inf or magnitude != magnitude:
        return x * 1.0
    if magnitude >= 2 * limits.max or magnitude > _LARGEST_DOUBLE:
        return None
    # PyTorch would round to 16 bits by way of float32, and so twice. math.frexp would find this
    # power of two too, but not of the symbolic number that a compiler may pass.
    power = 1.0
    while power * 2 <= magnitude:
        power *= 2
    while power > magnitude and power > limits.smallest_normal:
        power /= 2
    spacing = power * limits.eps
    magnitude = round(magnitude / spacing) * spacing
    if magnitude > limits.max:
        return None
    return -magnitude if x < 0 else magnitude


def _as_integer(x: Any, dtype: torch.dtype) -> Any:
    if isinstance(x, float):
        if not x.is_integer():
            return None
        x = int(x)
    if dtype == torch.bool:
        return bool(x) if x in (0, 1) else None
    return x if torch.iinfo(dtype).min <= x <= torch.iinfo(dtype).max else None


def as_integer(x: Any, name: str) -> Any:
    """Converts an option that is an integer, which may be symbolic."""
    if isinstance(x, (int, torch.SymInt)):
        return x
    if isinstance(x, Tensor) and not (x.is_floating_point() or x.is_complex()) and x.numel() == 1:
        # torch.jit.trace makes every size a tensor, and follows it only while it stays one.
        return x.reshape(()) if torch.jit.is_tracing() else x.item()
    try:
        return operator.index(x)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {x!r}") from None


def as_integers(values: Any, name: str) -> tuple[Any, ...] | None:
    return None if values is None else tuple(as_integer(x, name) for x in values)


def as_flag(x: Any, name: str) -> bool:
    # The truth of "no" or of a list would mislead.
    if not isinstance(x, (*_NUMBERS, np.bool_, np.number, Tensor)):
        raise TypeError(f"{name} must be True or False, not {x!r}")
    return bool(x)


def check_number(x: Any) -> int:
    """Converts the option `check` to its place in CHECKS."""
    if isinstance(x, str) and x == "deferred":
        return 2
    if not isinstance(x, (*_NUMBERS, np.bool_, np.number, Tensor)):
        raise TypeError(f"check must be True, False or 'deferred', not {x!r}")
    return 1 if x else 0


def as_choice(x: Any, name: str) -> str:
    if not isinstance(x, str):
        raise (TypeError if x is None else ValueError)(f"{name} must be a string, not {x!r}")
    return x


def as_int64(index: Tensor) -> Tensor:
    """Widens an index for PyTorch's operators. A uint64 past int64 stays out of every range."""
    wide = index.long()
    return torch.where(wide < 0, 2**63 - 1, wide) if index.dtype == torch.uint64 else wide


def resolved(index: Tensor, extent: int, wrap_negative: bool, out_of_range: str) -> Tensor:
    """Wraps and clamps an index. Values that are dropped, or are errors, stay out of range."""
    index = as_int64(index)
    if wrap_negative:
        index = torch.where(index < 0, index + extent, index)
    if out_of_range == "clamp":
        # ONNX Runtime's own Min and Max go wrong for some int64 past 2^31.
        index = torch.where(index >= extent, extent - 1, torch.where(index < 0, 0, index))
    return index


def numpy_dtype(dtype: torch.dtype) -> np.dtype[Any]:
    """Returns a dtype of NumPy's that skatter supports in the same operations."""
    name = "float32" if dtype == torch.bfloat16 else str(dtype).removeprefix("torch.")
    return np.dtype(name if name in np.sctypeDict else f"V{dtype.itemsize}")
