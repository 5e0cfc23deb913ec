"""skatter.transpose against NumPy's."""

import ml_dtypes
import numpy as np
import pytest
from support import DTYPES, assert_same

from skatter import transpose

OPAQUE = [
    np.dtype(dtype)
    for dtype in (ml_dtypes.float8_e4m3fn, ml_dtypes.int4, "S2", "U1", "M8[s]", "i4,f4", "V16")
]


def counting(dtype, shape):
    size = np.prod(shape) * dtype.itemsize
    return (np.arange(size) % 251).astype(np.uint8).view(dtype).reshape(shape)


@pytest.mark.parametrize("dtype", DTYPES + OPAQUE, ids=str)
@pytest.mark.parametrize("perm", [None, (1, 0, 2), [-1, 0, 1], np.array([0, 2, 1])], ids=str)
def test_each_dtype(dtype, perm):
    data = counting(dtype, (3, 17, 40))
    result = transpose(data, perm)
    assert result.flags.c_contiguous
    assert_same(result, data.transpose(perm))


def test_conjugate_leaves_real_data_alone():
    assert_same(transpose([[1 + 2j, 3 - 4j]], conjugate=True), [[1 - 2j], [3 + 4j]])
    assert_same(transpose([[1.0, -2.0]], conjugate=True), [[1.0], [-2.0]])


def test_scalars_and_empty_arrays():
    assert_same(transpose(5, ()), 5)
    assert transpose(np.ones((3, 0, 2)), (2, 0, 1)).shape == (2, 3, 0)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("m8[ms]")], ids=str)
def test_views_in_and_out(dtype):
    data = np.broadcast_to(counting(dtype, (6, 1, 8))[::-2, :, 1:], (3, 5, 7))
    out = np.zeros((7, 5, 6), dtype)[:, :, ::2]
    assert transpose(data, out=out) is out
    assert_same(out, data.T)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"perm": 0}, TypeError, "perm must be a sequence"),
        ({"perm": (0, 1.0)}, TypeError, "perm must be an integer"),
        ({"perm": ()}, ValueError, "perm has length 0, but data has rank 2"),
        ({"perm": (0, 2)}, ValueError, r"perm\[1\] is 2.*from -2 to 1"),
        ({"perm": range(33)}, ValueError, "perm has more than 32 axes"),
        ({"data": np.ones(2, object)}, TypeError, "data has the unsupported dtype object"),
        ({"data": np.ones(2, "O,i8")}, TypeError, "data has the unsupported dtype"),
        ({"data": np.ones(2, ">M8[s]")}, TypeError, "data has the byte-swapped dtype"),
        ({"data": np.ones(2, ">i4,i4")}, TypeError, "data has the unsupported dtype"),
        ({"data": np.ones(2, "S3")}, TypeError, "data.*1, 2, 4, 8 or 16 bytes"),
        ({"data": np.ones(2, "M8[s]"), "conjugate": True}, TypeError, "data.*no conjugate"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        transpose(**{"data": np.ones((2, 3)), **arguments})


@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("M8[s]", "M8[ms]"),
        ("M8[s]", "u8"),
        ("u8", "M8[s]"),
        (ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn),
    ],
)
def test_one_width_is_not_one_dtype(data, out):
    with pytest.raises(TypeError, match=r"^out "):
        transpose(np.zeros(2, data), out=np.zeros(2, out))
