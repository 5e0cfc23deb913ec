"""Sums and means that give float32 from 16-bit floats and from 8-bit tables."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same

from skatter import segment_reduce, segment_reduce_backward

BAGS = {"rows": [2, 0, 0, 3, 1], "offsets": [0, 3, 3, 5]}


def test_bytes_do_not_wrap():
    result = segment_reduce(np.uint8([200, 100]), [0, 0], dtype="float32")
    assert_same(result, np.float32([300]))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_the_accumulator_is_not_rounded(dtype):
    data = np.array([2048, 1], dtype)
    assert segment_reduce(data, [0, 0])[0] == 2048
    assert_same(segment_reduce(data, [0, 0], dtype=np.float32), np.float32([2049]))


@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_a_packed_table_is_read_in_place(reduce):
    """PyTorch's 8-bit rows each end in their scale and bias."""
    random = np.random.default_rng(1)
    packed = random.integers(0, 256, (4, 12 + 8), np.uint8)
    codes, (scale, bias) = packed[:, :-8], packed[:, -8:].view(np.float32).T
    scale[:], bias[:] = random.standard_normal((2, 4))
    options = BAGS | {"reduce": reduce, "weights": [0.5, 1, 2, 3, 0.1], "empty_value": 0.25}
    assert_same(
        segment_reduce(codes, dtype=np.float32, scale=scale, bias=bias, **options),
        segment_reduce(codes * scale[:, None] + bias[:, None], **options),
    )


@pytest.mark.parametrize("dtype", ["int32", np.int32, np.dtype("int32")])
def test_the_datas_own_dtype_changes_nothing(dtype):
    assert_same(segment_reduce(np.int32([1, 2]), [0, 0], reduce="max", dtype=dtype), np.int32([2]))


BYTES = np.uint8([1, 2])
WIDE = {"dtype": "float32"}


@pytest.mark.parametrize(
    ("error", "message", "data", "options"),
    [
        (TypeError, "dtype is float64 and data is uint8", BYTES, {"dtype": float}),
        (TypeError, "dtype is float32 and data is int16", np.int16([1, 2]), WIDE),
        (TypeError, "but max gives only", BYTES, WIDE | {"reduce": "max"}),
        (TypeError, "dtype must be a dtype", BYTES, {"dtype": "wide"}),
        (TypeError, "dtype is .U", BYTES, {"dtype": str}),
        (TypeError, "scale needs.*dtype float32", BYTES, {"scale": [1, 1]}),
        (TypeError, "bias needs int8 or uint8", np.float16([1, 2]), WIDE | {"bias": [1, 1]}),
        (TypeError, "scale is float64", BYTES, WIDE | {"scale": np.ones(2)}),
        (TypeError, "weights is uint8.*float32", BYTES, WIDE | {"weights": BYTES}),
        (ValueError, r"bias has shape \(3,\).*\(2,\)", BYTES, WIDE | {"bias": [1, 1, 1]}),
        (TypeError, "out.*uint8", BYTES, WIDE | {"out": np.uint8([0])}),
    ],
)
def test_errors(error, message, data, options):
    with pytest.raises(error, match=message):
        segment_reduce(data, [0, 0], **options)


def test_out_must_not_overlap_the_scale():
    scale = np.ones(2, np.float32)
    with pytest.raises(ValueError, match=r"out.*scale"):
        segment_reduce(BYTES, [0, 1], scale=scale, out=scale, **WIDE)


def test_a_backward_call_says_what_to_do():
    with pytest.raises(TypeError, match="convert grad to float16"):
        segment_reduce_backward([1], np.float16([1, 2]), [0, 0], **WIDE)
