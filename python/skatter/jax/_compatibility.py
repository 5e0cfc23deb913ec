"""Refuses a JAX that skatter.jax cannot serve, before anything of it is used."""

import re
from pathlib import Path

import jax

from skatter import _native

OLDEST_JAX = (0, 10)


def check() -> None:
    if tuple(map(int, re.findall(r"\d+", jax.__version__)[:2])) < OLDEST_JAX:
        raise ImportError(
            f"skatter.jax needs JAX {'.'.join(map(str, OLDEST_JAX))} or later, and this is "
            f"{jax.__version__}; run: pip install --upgrade jax"
        )
    # XLA takes a handler for an earlier minor version of its interface, and for no other major one.
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text("utf-8")
    major, minor = map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", header))
    _, _, built_for = _native._xla_handlers()
    if major != built_for[0] or minor < built_for[1]:
        raise ImportError(
            f"skatter.jax was built for version {built_for[0]}.{built_for[1]} of XLA's foreign "
            f"function interface, but JAX {jax.__version__} has {major}.{minor}; install a skatter "
            "and a JAX from about the same time. The rest of skatter is not affected."
        )
