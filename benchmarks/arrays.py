"""Arrays that every contender can use in place."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

# A cache line. JAX copies an input that is aligned to less.
ALIGNMENT = 64


def aligned(values: Array, dtype: DTypeLike | None = None) -> Array:
    """Returns an aligned copy of `values`."""
    copy = _empty(values.shape, np.dtype(dtype or values.dtype))
    copy[...] = values
    return copy


def ready_output(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Returns an aligned output whose pages are mapped, and whose contents are a wrong answer."""
    output = _empty(shape, np.dtype(dtype))
    output.reshape(-1).view(np.uint8).fill(0xFF)  # NaN in every float type.
    return output


def _empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    storage = np.empty(size + ALIGNMENT, np.uint8)
    start = -storage.ctypes.data % ALIGNMENT
    return storage[start : start + size].view(dtype).reshape(shape)
