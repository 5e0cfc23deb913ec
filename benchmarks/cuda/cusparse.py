"""cuSPARSE's deterministic sparse product, which PyTorch has no way to ask for."""

import ctypes
import re
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.harness import Library, Spellings
from benchmarks.problems import SegmentReduce

# From cusparse.h and library_types.h.
AS_IT_IS, FROM_ZERO, FLOAT32, INT32, ROW_MAJOR, SPMM_CSR_ALG3 = map(c_int, (0, 0, 0, 2, 2, 12))


@cache
def _library() -> ctypes.CDLL:
    """The copy that PyTorch has loaded."""
    paths = re.findall(r"/\S+/libcusparse\.so\S*", Path("/proc/self/maps").read_text())
    return ctypes.CDLL(paths[0] if paths else "libcusparse.so")


def _call(name: str, *arguments: object) -> None:
    words = [c_void_p(x.data_ptr()) if isinstance(x, Tensor) else x for x in arguments]
    if status := getattr(_library(), f"cusparse{name}")(*words):
        raise RuntimeError(f"cusparse{name} gave the status {status}")


def _made(name: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    _call(name, byref(handle), *arguments)
    return handle


@cache
def _handle() -> c_void_p:
    return _made("Create")


def _dense(x: Tensor) -> c_void_p:
    rows, columns = map(c_int64, x.shape)
    return _made("CreateDnMat", rows, columns, columns, x, FLOAT32, ROW_MAJOR)


class _Product:
    """`out = matrix @ data`. As with skatter's plans, preparing the matrix is not timed."""

    def __init__(
        self, offsets: Tensor, rows: Tensor, values: Tensor, data: Tensor, out: Tensor
    ) -> None:
        self._csr = offsets.int(), rows.int(), values.contiguous()
        self._out = out
        sizes = map(c_int64, (len(out), len(data), len(rows)))
        matrix = _made("CreateCsr", *sizes, *self._csr, INT32, INT32, FROM_ZERO, FLOAT32)
        one, zero = byref(c_float(1)), byref(c_float(0))
        operands = (one, matrix, _dense(data), zero, _dense(out))
        self._arguments = (_handle(), AS_IT_IS, AS_IT_IS, *operands, FLOAT32, SPMM_CSR_ALG3)
        _call("SetStream", _handle(), c_void_p(torch.cuda.current_stream().cuda_stream))
        size = c_size_t()
        _call("SpMM_bufferSize", *self._arguments, byref(size))
        self._buffer = out.new_empty(size.value + 1, dtype=torch.uint8)
        _call("SpMM_preprocess", *self._arguments, self._buffer)

    def __call__(self) -> Tensor:
        _call("SpMM", *self._arguments, self._buffer)
        return self._out


def aggregate(p: SegmentReduce) -> Spellings:
    data: Any = p.data
    if p.rows is not None and p.reduce != "max" and data.is_cuda and data.dtype == torch.float32:
        yield "SpMM, CSR_ALG3", _Product(p.offsets, p.rows, p.matrix_values, data, p.out)


LIBRARY = Library("cuSPARSE", "", None, {SegmentReduce: aggregate})
