"""What a CUDA call needs of an array library, beyond DLPack. The extension is the only user."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from skatter._uint64 import INT64_MAX


def _is_uint64(array: Any) -> bool:
    return str(array.dtype).endswith("uint64")


class Library:
    """A library on one GPU. This class stands for those of which nothing more is known."""

    # Whether memory that is freed during a capture stays reserved for the graph.
    reserves_for_graphs = False
    # Whether it tells its stream. Only then does it have `stream`, `empty` and `memory`.
    has_stream = False

    def __init__(self, array: object, device: int) -> None:
        self.device = device

    def stream(self) -> int:
        """The cudaStream_t that orders the library's work and allocations now."""
        raise NotImplementedError

    def exporter(self, array: Any) -> Callable[..., object]:
        """Something to call as `array.__dlpack__`."""
        return array.__dlpack__  # type: ignore[no-any-return]

    def empty(self, shape: tuple[int, ...], dtype: object) -> tuple[object, int]:
        """A new row-major array and its address."""
        raise NotImplementedError

    def memory(self, size: int) -> tuple[object, int]:
        """What owns this many new bytes, and their address."""
        return self.empty((size,), "uint8")

    def buffer(self, size: int) -> object | None:
        """An array of bytes for a result to be written into, where there is no `empty`."""
        return None

    def widen(self, index: object, dtype: str) -> object | None:
        """A copy of `index` as int32 or int64, if the library can make one.

        A uint64 that is past int64 becomes the largest int64, so that it stays out of range.
        """
        return None


class Torch(Library):
    reserves_for_graphs = True
    has_stream = True

    def __init__(self, array: object, device: int) -> None:
        super().__init__(array, device)
        self.torch = sys.modules["torch"]
        self.torch_device = self.torch.device("cuda", device)

    def stream(self) -> int:
        return int(self.torch.cuda.current_stream(self.device).cuda_stream)

    def exporter(self, array: object) -> Callable[..., object]:
        export = super().exporter(array)
        if self.torch.cuda.current_device() == self.device:
            return export

        # PyTorch exports only from its current device, which need not be CUDA's.
        def export_there(**keywords: object) -> object:
            with self.torch.cuda.device(self.device):
                return export(**keywords)

        return export_there

    def empty(self, shape: tuple[int, ...], dtype: object) -> tuple[object, int]:
        if isinstance(dtype, str):
            dtype = getattr(self.torch, dtype)
        return self._allocate(self.torch.empty, shape, dtype=dtype)

    def memory(self, size: int) -> tuple[object, int]:
        # In its deterministic mode PyTorch fills each new tensor, but not a bare storage.
        return self._allocate(self.torch.UntypedStorage, size)

    def _allocate(
        self, make: Callable[..., Any], size: object, **keywords: object
    ) -> tuple[object, int]:
        try:
            owner = make(size, device=self.torch_device, **keywords)
        except self.torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error
        return owner, owner.data_ptr()

    def widen(self, index: Any, dtype: str) -> object:
        wide = index.to(getattr(self.torch, dtype))
        # PyTorch has no comparisons of uint64.
        return wide.masked_fill_(wide < 0, INT64_MAX) if _is_uint64(index) else wide


class CuPy(Library):
    """It follows CUDA's current device, which the extension sets."""

    has_stream = True

    def stream(self) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream().ptr)

    def empty(self, shape: tuple[int, ...], dtype: object) -> tuple[object, int]:
        array = sys.modules["cupy"].empty(shape, dtype)
        return array, array.data.ptr

    def widen(self, index: Any, dtype: str) -> object:
        return (index.clip(0, INT64_MAX) if _is_uint64(index) else index).astype(dtype)


class Jax(Library):
    def __init__(self, array: Any, device: int) -> None:
        super().__init__(array, device)
        (self.jax_device,) = array.devices()

    def buffer(self, size: int) -> object:
        # JAX may release an adopted array while its kernels that read it are only queued, on a
        # stream that it tells nobody. Its own allocator alone knows when the memory is free.
        jax = sys.modules["jax"]
        try:
            with jax.default_device(self.jax_device):
                return jax.numpy.empty(size, "uint8")
        except (RuntimeError, ValueError) as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise MemoryError(str(error)) from error

    def widen(self, index: Any, dtype: str) -> object | None:
        # Unless it is configured otherwise, JAX takes int64 to mean int32.
        if _is_uint64(index) and sys.modules["jax"].config.jax_enable_x64:
            index = index.clip(0, INT64_MAX)
        elif dtype != "int32":
            return None
        return index.astype(dtype)  # type: ignore[no-any-return]


_BY_PACKAGE: dict[str, type[Library]] = {"torch": Torch, "cupy": CuPy, "jax": Jax, "jaxlib": Jax}


@functools.lru_cache(maxsize=64)
def _kind(array_type: type) -> type[Library]:
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    return next((_BY_PACKAGE[name] for name in packages if name in _BY_PACKAGE), Library)


def library_of(array: object, device: int) -> Library:
    """The library of `array`, which is on that GPU."""
    array_type: type = type(array)
    return _kind(array_type)(array, device)
