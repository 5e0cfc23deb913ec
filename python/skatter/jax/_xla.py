"""Describes a call to the handler in the extension. python/xla/handler.h has the format."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

import skatter
from skatter import _native

Arrays: TypeAlias = Mapping[str, Any]  # Arrays, or anything else with a shape and a dtype.
Options: TypeAlias = Mapping[str, Sequence[int]]

TARGET = "skatter"
_WORKSPACE_ALIGNMENT = 256
# XLA's threads take longer to wake than skatter's own, and a small array is in the cache of the one
# thread that made it. On a Zen 5, a second thread makes a step on 512 KB a third slower.
_FEWEST_BYTES_TO_SHARE = 1 << 20
# DLPack's codes, by NumPy's kinds. Any other type is opaque, and can only be moved.
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_OPAQUE, _BFLOAT = 3, 4


def register() -> None:
    cpu, cuda, _ = _native._xla_handlers()
    jax.ffi.register_ffi_target(TARGET, cpu, platform="cpu")
    jax.ffi.register_ffi_target(TARGET, cuda, platform="CUDA")


def _dlpack_type(name: str, dtype: Any) -> tuple[int, int]:
    if not isinstance(dtype, np.dtype) or jax.dtypes.itemsize_bits(dtype) % 8 != 0:
        raise TypeError(f"{name} is {dtype}, but skatter takes only numbers of whole bytes")
    code = _CODES[dtype.kind] if dtype.isbuiltin == 1 else _OPAQUE
    return _BFLOAT if dtype == jnp.bfloat16 else code, 8 * dtype.itemsize


def measure(function: str, tensors: Arrays, options: Options, threads: int = 1) -> int:
    """Returns the bytes of the CPU's workspace, or raises for a bad shape, dtype or option."""
    described = []
    for name, x in tensors.items():
        if any(map(jax.export.is_symbolic_dim, x.shape)):
            raise TypeError(f"{name} has the symbolic shape {x.shape}, but skatter needs numbers")
        described.append((name, x.shape, *_dlpack_type(name, x.dtype)))
    try:
        return _native._xla_measure(function, described, list(options.items()), threads)
    except TypeError as error:
        # The library knows an opaque type only by its size, and starts with the tensor's name.
        message = str(error)
        if (refused := tensors.get(message.split()[0])) is None:
            raise
        raise TypeError(re.sub(r"DLPack type \(.*?\)", str(refused.dtype), message)) from None


def _threads(tensors: Sequence[Any]) -> int:
    # With `rows`, the work is the longest index times the widest row, and no tensor has that size.
    entries = max(math.prod(x.shape[:1]) for x in tensors)
    row_bytes = max(math.prod(x.shape[1:]) * x.dtype.itemsize for x in tensors)
    return skatter.get_num_threads() if entries * row_bytes >= _FEWEST_BYTES_TO_SHARE else 1


def custom_call(
    platform: str,
    function: str,
    operands: Arrays,
    results: Arrays,
    options: Options,
    unread: Collection[str] = (),
    in_place: str | None = None,
) -> list[jax.Array]:
    """`unread` are the operands of which only the shape counts. `in_place` becomes the result."""
    count = len(results)
    if platform == "cpu":
        # XLA has no scratch memory for a handler on the CPU, so the workspace is one more result.
        threads = _threads([*operands.values(), *results.values()])
        size = measure(function, {**operands, **results}, options, threads) + _WORKSPACE_ALIGNMENT
        results = {**results, "workspace": jax.ShapeDtypeStruct((size,), np.uint8)}
        options = {**options, "num_threads": [threads]}

    tensors = {**operands, **results}
    dtypes = [part for name, x in tensors.items() for part in _dlpack_type(name, x.dtype)]
    call = jax.ffi.ffi_call(
        TARGET,
        [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in results.values()],
        input_output_aliases={list(operands).index(in_place): 0} if in_place else None,
    )
    # An unread operand goes as an empty array that ends in its shape, so XLA need not compute it.
    made = call(
        *(jnp.empty((0, *x.shape), x.dtype) if k in unread else x for k, x in operands.items()),
        function=function,
        tensors=" ".join(f"-{name}" if name in unread else name for name in tensors),
        **{name: np.array(x, np.int64) for name, x in {**options, "dtypes": dtypes}.items()},
    )
    # Unless jax_enable_x64 is on, JAX has int32 in place of int64.
    return [x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) for x in made[:count]]
