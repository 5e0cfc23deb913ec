"""Arrays of other libraries, played by small wrappers around NumPy's."""

import ctypes
import sys
import types

import ml_dtypes
import numpy as np
import pytest
from support import Exporter, assert_same

from skatter import Plan, segment_reduce


class LegacyExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class CopyingExporter(Exporter):
    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords, copy=True)


class PatchedExporter(Exporter):
    """Changes one byte of the DLManagedTensorVersioned, to export what NumPy cannot."""

    MAJOR_VERSION, DEVICE_TYPE, DTYPE_CODE = 0, 40, 52

    def __init__(self, values, offset, byte):
        super().__init__(values)
        self.offset, self.byte = offset, byte

    def __dlpack__(self, **keywords):
        capsule = self.array.__dlpack__(**keywords)
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        get_pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
        ctypes.memset(get_pointer(capsule, b"dltensor_versioned") + self.offset, self.byte, 1)
        return capsule


class LazyTensor(LegacyExporter):
    """Like PyTorch's, it keeps a negation or conjugation as a bit that its export omits."""

    def __init__(self, values, neg=False, conj=False):
        super().__init__(values)
        self.neg, self.conj = neg, conj

    def is_neg(self):
        return self.neg

    def is_conj(self):
        return self.conj

    def resolve_neg(self):
        return LazyTensor(-self.array, conj=self.conj) if self.neg else self

    def resolve_conj(self):
        return LazyTensor(self.array.conj(), neg=self.neg) if self.conj else self


@pytest.mark.parametrize("wrap", [Exporter, LegacyExporter, CopyingExporter])
def test_every_input_and_a_numpy_result(wrap):
    data = wrap(np.array([100.0, 0, 10, 0, 1])[::-2])
    options = {"rows": wrap([2, 0, 1, 2]), "weights": wrap([1.0, 2, 3, 4])}
    ids = wrap([0, 0, 1, 1])
    for grouping in [{"ids": ids}, {"ids": Plan(ids, 2)}, {"offsets": wrap([0, 2, 4])}]:
        assert_same(segment_reduce(data, **grouping, **options), [102.0, 430.0])


@pytest.mark.parametrize("wrap", [Exporter, LegacyExporter])
def test_an_index_is_widened(wrap):
    assert_same(segment_reduce([1, 2], wrap(np.array([1, 0], np.uint8))), [2, 1])
    with pytest.raises(TypeError, match="ids has dtype float64"):
        segment_reduce([1, 2], wrap([1.0, 0.0]))


def test_bfloat16():
    bits = np.array([1, 2], ml_dtypes.bfloat16).view(np.uint16)
    data = PatchedExporter(bits, PatchedExporter.DTYPE_CODE, 4)
    result = segment_reduce(data, [0, 0], weights=[0.5, 2], num_segments=2, empty_value=-3)
    assert_same(result, [4.5, -3], ml_dtypes.bfloat16)


@pytest.mark.parametrize("found_by", ["namespace", "package"])
def test_results_belong_to_the_library_of_data(found_by, monkeypatch):
    library = types.ModuleType("library")
    library.from_dlpack = lambda exporter: Exporter(np.from_dlpack(exporter))
    if found_by == "namespace":
        base = type("Array", (Exporter,), {"__array_namespace__": lambda self: library})
    else:
        monkeypatch.setitem(sys.modules, "library", library)
        base = type("Array", (Exporter,), {"__module__": "library.core"})

    class Subclass(base):
        pass

    result, arg = segment_reduce(Subclass([[1, 5], [3, 2]]), [1, 1], reduce="max", return_arg=True)
    assert_same(result.array, [[0, 0], [3, 5]])
    assert_same(arg.array, [[-1, -1], [1, 0]])
    assert result.array.flags.writeable
    assert result.array.ctypes.data % 64 == arg.array.ctypes.data % 64 == 0
    assert_same(segment_reduce(Subclass([]), []).array, [])
    assert_same(segment_reduce([1, 2], Subclass([0, 0])), [3])


@pytest.fixture
def bumped(monkeypatch):
    """The tensors whose version a stand-in for PyTorch was told to increment."""
    tensors = []
    graph = types.SimpleNamespace(increment_version=tensors.append)
    for name in ["torch", "torch.autograd", "torch.autograd.graph"]:
        monkeypatch.setitem(sys.modules, name, graph)
    return tensors


def test_autograd_learns_of_a_write(bumped):
    out = LazyTensor([0])
    segment_reduce(LazyTensor([1]), [0], out=out)
    assert bumped == [out]
    with pytest.raises(IndexError):
        segment_reduce(LazyTensor([1]), [1], num_segments=1, out=out)
    assert bumped == [out]


@pytest.mark.usefixtures("bumped")
@pytest.mark.parametrize("wrap", [Exporter, LazyTensor])
def test_out(wrap):
    out = wrap(np.zeros(2, int))
    assert segment_reduce([1, 2, 4], [1, 0, 1], out=out) is out
    assert_same(out.array, [2, 5])


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (Exporter(np.broadcast_to(0, 1)), "out is read-only"),
        (LegacyExporter([0]), "out may be immutable"),
        (CopyingExporter([0]), "out exports a copy"),
        (LazyTensor([0], neg=True), "out is a negated or conjugated view"),
        (LazyTensor([0], conj=True), "out is a negated or conjugated view"),
    ],
)
def test_an_out_that_cannot_take_the_result(out, message):
    with pytest.raises(ValueError, match=message):
        segment_reduce([1], [0], out=out)
    assert_same(out.array, [0])


def test_lazy_bits_are_resolved():
    assert_same(segment_reduce(LazyTensor([1 + 2j], neg=True), [0]), [-1 - 2j])
    assert_same(segment_reduce(LazyTensor([1 + 2j], conj=True), [0]), [1 - 2j])
    for dtype in [np.int64, np.int8]:
        ids = LazyTensor(np.array([-1, 0], dtype), neg=True)
        assert_same(segment_reduce([1, 2], ids), [2, 1])


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (Exporter(np.ones(1, ">f4")), ValueError, "data cannot be shared through DLPack: .+"),
        (Exporter(np.ones((1,) * 33)), ValueError, "data has rank 33"),
        (types.SimpleNamespace(__dlpack__=lambda: 1), ValueError, "data.*did not return"),
        (PatchedExporter([1], PatchedExporter.MAJOR_VERSION, 2), ValueError, "data uses DLPack 2"),
        (PatchedExporter([1], PatchedExporter.DEVICE_TYPE, 4), ValueError, "data.*(device|CPU)"),
        (PatchedExporter([1], PatchedExporter.DTYPE_CODE, 3), TypeError, "data.*unsupported dtype"),
    ],
)
def test_an_export_that_cannot_be_read(data, error, message):
    with pytest.raises(error, match=message):
        segment_reduce(data, [0])


def test_exports_are_released():
    data, out = Exporter([1, 2]), Exporter([0])
    before = sys.getrefcount(data.array), sys.getrefcount(out.array)
    segment_reduce(data, [0, 0], out=out)
    with pytest.raises(IndexError):
        segment_reduce(data, [0, 1], num_segments=1, out=out)
    after = sys.getrefcount(data.array), sys.getrefcount(out.array)
    assert after == before
