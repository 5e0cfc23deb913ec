"""Stand-ins for PyTorch, CuPy and JAX, on the CUDA emulator that a test build of skatter exports.

Each has the part of its library's surface that skatter uses, and that library's rules for streams
and memory. The emulator runs work as late as those rules allow, and aborts if memory is gone.
"""

import contextlib
import ctypes
import math
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, ClassVar

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import skatter._native

EMULATOR = ctypes.CDLL(skatter._native.__file__)
IS_EMULATED = hasattr(EMULATOR, "cudaMallocAsync")
LEGACY = 1
DL_CUDA, DL_CUDA_MANAGED = 2, 13
_COPY_BY_ADDRESS = 4  # cudaMemcpyDefault
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_PATCHED = {np.dtype(ml_dtypes.bfloat16): 4, np.dtype(ml_dtypes.float8_e4m3fn): 10}


def cuda(name: str, *arguments: object) -> None:
    words = [ctypes.c_void_p(each) if isinstance(each, int) else each for each in arguments]
    if error := getattr(EMULATOR, f"cuda{name}")(*words):
        raise (MemoryError if error == 2 else RuntimeError)(f"cuda{name} gave {error}")


def made(name: str, *arguments: object) -> int:
    """Calls a function whose first parameter is its result."""
    result = ctypes.c_void_p()
    cuda(name, ctypes.byref(result), *arguments)
    return result.value or 0


@contextlib.contextmanager
def on_device(device: int) -> Iterator[None]:
    previous = made("GetDevice")
    cuda("SetDevice", device)
    try:
        yield
    finally:
        cuda("SetDevice", previous)


def new_stream(device: int) -> int:
    """It does not wait for the legacy stream, nor that for it."""
    with on_device(device):
        return made("StreamCreateWithFlags", 1)


def order(first: int, second: int) -> None:
    event = made("EventCreate")
    cuda("EventRecord", event, first)
    cuda("StreamWaitEvent", second, event, 0)
    cuda("EventDestroy", event)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    )

    @classmethod
    def inside(cls, capsule: object) -> "DLTensor":
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        get_pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
        if "versioned" in repr(capsule):
            return cls.from_address(get_pointer(capsule, b"dltensor_versioned") + 32)
        return cls.from_address(get_pointer(capsule, b"dltensor"))


def _ghost(owner: object, address: int, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """A NumPy array at a device address. It keeps `owner` and does the index arithmetic."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    interface = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 3}
    memory = SimpleNamespace(owner=owner, __array_interface__=interface)
    ghost: NDArray[Any] = np.asarray(memory).view(dtype)
    return ghost.reshape(shape)


class Allocation:
    """It is freed in the order of the stream that it was made on, as in every caching allocator."""

    def __init__(self, size: int, device: int, stream: int) -> None:
        self.device, self.stream, self.address = device, stream, 0
        with on_device(device):
            self.address = made("MallocAsync", max(size, 1), stream)

    def __del__(self) -> None:
        with on_device(self.device):
            cuda("FreeAsync", self.address, self.stream)


class Array:
    """What the three have in common. Each subclass has its own state."""

    streams: ClassVar[dict[int, int]]  # The current one of each device.
    captured: ClassVar[list[Allocation] | None] = None  # What a capture in progress has allocated.
    device_type = DL_CUDA

    def __init_subclass__(cls) -> None:
        if Array in cls.__bases__:
            cls.streams = defaultdict(int)

    def __init__(self, ghost: NDArray[Any], device: int) -> None:
        self.ghost, self.gpu, self.dtype = ghost, device, ghost.dtype

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: Any, device: int) -> "Array":
        memory = Allocation(
            math.prod(shape) * np.dtype(dtype).itemsize, device, cls.streams[device]
        )
        if cls.captured is not None:
            cls.captured.append(memory)
        return cls(_ghost(memory, memory.address, shape, dtype), device)

    @classmethod
    def from_dlpack(cls, exporter: Any) -> "Array":
        device_type, device = exporter.__dlpack_device__()
        assert device_type == DL_CUDA
        capsule = cls._request(exporter, device)
        tensor = DLTensor.inside(capsule)
        kind = _KINDS.get(tensor.code)
        dtype = "float8_e4m3fn" if kind is None else kind + str(tensor.bits) * (kind != "bool")
        return cls(_ghost(capsule, tensor.data, tuple(tensor.shape[: tensor.ndim]), dtype), device)

    @classmethod
    def _request(cls, exporter: Any, device: int) -> object:
        return exporter.__dlpack__(stream=cls.streams[device] or LEGACY, max_version=(1, 0))

    def __getitem__(self, slices: tuple[slice, ...] | slice) -> "Array":
        key: Any = (*np.index_exp[slices], ...)
        return type(self)(self.ghost[key], self.gpu)

    def _transfer(self, to: int, source: int, size: int) -> None:
        with on_device(self.gpu):
            cuda("MemcpyAsync", to, source, size, _COPY_BY_ADDRESS, self.streams[self.gpu])

    def set(self, values: NDArray[Any]) -> None:
        """Like `copy` and `get`, it is for row-major arrays. Only `get` waits."""
        packed = np.array(values, self.dtype, order="C")
        self._transfer(self.data_ptr(), packed.ctypes.data, packed.nbytes)

    def copy(self) -> "Array":
        result = self.empty(self.ghost.shape, self.dtype, self.gpu)
        self._transfer(result.data_ptr(), self.data_ptr(), self.ghost.nbytes)
        return result

    def get(self) -> NDArray[Any]:
        assert self.ghost.flags.c_contiguous
        values = np.empty(self.ghost.shape, self.dtype)
        self._transfer(values.ctypes.data, self.data_ptr(), values.nbytes)
        with on_device(self.gpu):
            cuda("StreamSynchronize", self.streams[self.gpu])
        return values

    def _new(self, values: NDArray[Any]) -> "Array":
        result = self.empty(values.shape, values.dtype, self.gpu)
        result.set(values)
        return result

    def astype(self, dtype: Any) -> "Array":
        return self._new(self.get().astype(dtype))

    def clip(self, least: int, most: int) -> "Array":
        return self._new(self.get().clip(least, most))

    def item(self) -> object:
        return self.get().item()

    def data_ptr(self) -> int:
        return int(self.ghost.ctypes.data)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device_type, self.gpu

    def _export(self, stream: int, max_version: tuple[int, int] | None) -> object:
        assert stream != 0, "DLPack forbids it"
        own = self.streams[self.gpu] or LEGACY
        if stream not in (-1, own):
            order(own, stream)
        code = _PATCHED.get(self.dtype)
        plain = self.ghost if code is None else self.ghost.view(f"u{self.dtype.itemsize}")
        capsule = plain.__dlpack__(max_version=max_version)
        tensor = DLTensor.inside(capsule)
        tensor.device_type, tensor.device = self.__dlpack_device__()
        tensor.code = code or tensor.code
        return capsule


class Tensor(Array):
    __module__ = "torch"
    is_cuda = True
    requires_grad = False
    current_device = 0  # PyTorch's own, which cudaSetDevice does not always change.
    to = Array.astype

    def __dlpack__(self, *, stream: int = -1, max_version: tuple[int, int] | None = None) -> object:
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        if self.gpu != Tensor.current_device:
            raise BufferError("Can't export tensors on a different CUDA device index.")
        return self._export(stream, max_version)

    def __lt__(self, value: int) -> Array:
        return self._new(self.get() < value)

    def masked_fill_(self, mask: Array, value: int) -> "Tensor":
        self.set(np.where(mask.get(), value, self.get()))
        return self

    def resolve_neg(self) -> "Tensor":
        return self

    def is_neg(self) -> bool:
        return False

    resolve_conj, is_conj = resolve_neg, is_neg


class ExchangingTensor(Tensor):
    """As from PyTorch 2.10, whose tensors have DLPack's table of C functions."""

    __module__ = "torch"
    __dlpack__ = __dlpack_device__ = None

    def storage_offset(self) -> int:
        return 0

    def untyped_storage(self) -> object:
        return SimpleNamespace(nbytes=lambda: self.ghost.nbytes)


def _exchange_table() -> ctypes.Structure:
    api, word = ctypes.pythonapi, ctypes.c_void_p
    label = ctypes.c_char_p(b"used_dltensor_versioned")

    def export(array: Tensor) -> tuple[object, DLTensor]:
        capsule = Tensor(array.ghost, array.gpu)._export(-1, (1, 0))
        return capsule, DLTensor.inside(capsule)

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(word))
    def managed(array: Tensor, out: Any) -> int:
        capsule, tensor = export(array)
        out[0] = ctypes.addressof(tensor) - 32
        return int(api.PyCapsule_SetName(ctypes.py_object(capsule), label))

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(DLTensor))
    def borrowed(array: Tensor, out: Any) -> int:
        array.exported = export(array)
        out[0] = array.exported[1]
        return 0

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int32, ctypes.POINTER(word))
    def stream(device_type: int, device: int, out: Any) -> int:
        out[0] = Tensor.streams[device]
        return 0

    class Table(ctypes.Structure):
        _fields_ = (
            ("version", ctypes.c_uint32 * 2),
            ("older", word),
            ("allocate", word),
            ("managed", type(managed)),
            ("adopt", word),
            ("borrowed", type(borrowed)),
            ("stream", type(stream)),
        )

    return Table((1, 3), managed=managed, borrowed=borrowed, stream=stream)


_EXCHANGE_TABLE = _exchange_table()
_EXCHANGE_LABEL = b"dlpack_exchange_api"
ExchangingTensor.__dlpack_c_exchange_api__ = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(_EXCHANGE_TABLE), _EXCHANGE_LABEL, None)


def _torch() -> dict[str, object]:
    class OutOfMemoryError(RuntimeError):
        pass

    def empty(shape: tuple[int, ...], *, dtype: np.dtype[Any], device: tuple[str, int]) -> Array:
        assert isinstance(dtype, np.dtype), "PyTorch takes no names"
        try:
            with select(device[1]):
                return Tensor.empty(shape, dtype, device[1])
        except MemoryError:
            raise OutOfMemoryError("CUDA out of memory.") from None

    @contextlib.contextmanager
    def select(device: int) -> Iterator[None]:
        previous, Tensor.current_device = Tensor.current_device, device
        cuda("SetDevice", device)
        try:
            yield
        finally:
            Tensor.current_device = previous
            cuda("SetDevice", previous)

    torch = SimpleNamespace(
        **{name: np.dtype(name) for name in np.sctypeDict if isinstance(name, str) and name != "a"},
        empty=empty,
        UntypedStorage=lambda size, device: empty((size,), dtype=np.dtype(np.uint8), device=device),
        device=lambda kind, index: (kind, index),
        cuda=SimpleNamespace(
            OutOfMemoryError=OutOfMemoryError,
            current_device=lambda: Tensor.current_device,
            current_stream=lambda device: SimpleNamespace(cuda_stream=Tensor.streams[device]),
            device=select,
        ),
    )
    graph = SimpleNamespace(increment_version=lambda tensor: None)
    return {"torch": torch, "torch.autograd": graph, "torch.autograd.graph": graph}


class CuPyArray(Array):
    __module__ = "cupy"

    @property
    def data(self) -> SimpleNamespace:
        return SimpleNamespace(ptr=self.data_ptr())

    def __dlpack__(
        self, *, stream: int | None = None, max_version: tuple[int, int] | None = None
    ) -> object:
        assert made("GetDevice") == self.gpu, "CuPy would use another device's stream"
        capsule = self._export(LEGACY if stream is None else stream, max_version)
        tensor = DLTensor.inside(capsule)
        for axis, stride in enumerate(self.ghost.strides):
            tensor.strides[axis] = stride % 2**64 // self.dtype.itemsize  # As CuPy 14 does.
        return capsule


def _cupy() -> dict[str, object]:
    cupy = SimpleNamespace(
        empty=lambda shape, dtype: CuPyArray.empty(shape, dtype, made("GetDevice")),
        cuda=SimpleNamespace(
            get_current_stream=lambda: SimpleNamespace(ptr=CuPyArray.streams[made("GetDevice")])
        ),
    )
    return {"cupy": cupy}


class JaxArray(Array):
    """Its streams are its own. It drops an adopted array at once, whatever is queued on them."""

    __module__ = "jaxlib._jax"
    default_device = 0

    @classmethod
    def _request(cls, exporter: Any, device: int) -> object:
        ready = new_stream(device)
        capsule = exporter.__dlpack__(stream=ready)
        with on_device(device):
            order(ready, cls.streams[device])
        return capsule

    def __dlpack__(self, *, stream: int, max_version: tuple[int, int] | None = None) -> object:
        assert stream != -1, "JAX would take it for a cudaStream_t"
        with on_device(self.gpu):
            return self._export(stream, None)

    def __array_namespace__(self) -> object:
        return JaxArray

    def devices(self) -> set[int]:
        return {self.gpu}


def _jax() -> dict[str, object]:
    JaxArray.streams.update({device: new_stream(device) for device in range(2)})

    def empty(size: int, dtype: str) -> Array:
        try:
            array = JaxArray.empty((size,), dtype, JaxArray.default_device)
        except MemoryError:
            raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory") from None
        array.set(np.zeros(size))
        return array

    @contextlib.contextmanager
    def default_device(device: int) -> Iterator[None]:
        previous, JaxArray.default_device = JaxArray.default_device, device
        try:
            yield
        finally:
            JaxArray.default_device = previous

    numpy = SimpleNamespace(empty=empty)
    return {"jax": SimpleNamespace(default_device=default_device, numpy=numpy)}


def modules() -> dict[str, Any]:
    """What to put in sys.modules."""
    return _torch() | _cupy() | _jax()
