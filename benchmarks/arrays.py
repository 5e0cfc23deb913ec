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
    copy = empty(values.shape, dtype or values.dtype)
    copy[...] = values
    return copy


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Returns an aligned array that is not initialised."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    storage = np.empty(size + ALIGNMENT, np.uint8)
    start = -storage.ctypes.data % ALIGNMENT
    return storage[start : start + size].view(dtype).reshape(shape)
