"""What the tests share."""

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype(name) for name in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
COMPLEXES = [np.dtype(np.complex64), np.dtype(np.complex128)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS, *COMPLEXES]


def assert_same(
    actual: NDArray[np.generic], expected: ArrayLike, dtype: DTypeLike | None = None
) -> None:
    """Compares the type, dtype, shape and bits, so that -0 is not +0."""
    wanted = np.asarray(expected, dtype)
    assert type(actual) is np.ndarray
    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
    assert actual.tobytes() == wanted.tobytes(), f"{actual!r} is not {wanted!r}"
