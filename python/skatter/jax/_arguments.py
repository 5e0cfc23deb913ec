"""Converts a call's arguments by the rules of plain skatter, as far as JAX's types allow."""

import enum
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import skatter
from skatter.jax._operation import OutOfRange, Reduce

_E = TypeVar("_E", bound=enum.IntEnum)
_OTHER_NAMES = {"add": "sum", "mul": "prod", "amin": "min", "amax": "max"}


def choice(kind: type[_E], value: Any, name: str) -> _E:
    if not isinstance(value, str) or value not in kind.__members__:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(kind.__members__)}")
    return kind[value]


def reduction(value: Any) -> Reduce:
    return choice(Reduce, _OTHER_NAMES.get(value, value), "reduce")


def either(value: Any, name: str, default: str, other: str) -> bool:
    """Returns whether it is `other`."""
    if value not in (default, other):
        raise ValueError(f"{name} is {value!r}, but must be {default!r} or {other!r}")
    return bool(value == other)


def static(value: Any, name: str) -> Any:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"{name} is traced, but must be static; see static_argnames of jax.jit")
    return value


def flag(value: Any, name: str) -> bool:
    if not isinstance(static(value, name), bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def integer(value: Any, name: str, limit: int = 2**31) -> int:
    if not hasattr(static(value, name), "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not -limit <= (number := operator.index(value)) < limit:
        raise ValueError(f"{name} is {number}, which is too large")
    return number


def axis_of(value: Any, rank: int, name: str = "axis") -> int:
    if not -rank <= (axis := integer(value, name)) < rank:
        raise ValueError(f"{name} is {axis}, but the array has rank {rank}")
    return axis % rank


def checks(check: Any) -> bool:
    return check == "deferred" or flag(check, "check")


def index_options(wrap_negative: Any, out_of_range: Any, check: Any) -> dict[str, Any]:
    return {
        "wrap_negative": flag(wrap_negative, "wrap_negative"),
        "out_of_range": choice(OutOfRange, out_of_range, "out_of_range"),
        "check": checks(check),
    }


def _array(x: Any) -> Any:
    """Leaves what is on the host there, where it has all of its bits."""
    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x))
    return jnp.asarray(x) if is_traced or isinstance(x, Array) else np.asarray(x)


def index(x: Any, name: str) -> Array:
    if hasattr(x, "__skatter_plan__") or isinstance(x, skatter.Plan):
        raise TypeError(f"{name} is a Plan, which XLA cannot hold; pass the ids themselves")
    x = _array(x)
    is_narrow = x.dtype.kind in "iu" and x.dtype.itemsize < 4
    if x.size == 0 or is_narrow or (x.dtype.kind == "b" and name == "ids"):
        return jnp.asarray(x, jnp.int32)
    if x.dtype.kind not in "iu":
        raise TypeError(f"{name} is {x.dtype}, but must be of integers")
    # A value that JAX's integers cannot hold must stay out of range, and not wrap into it.
    own, widest = np.iinfo(x.dtype), np.iinfo(jax.dtypes.canonicalize_dtype(np.int64))
    if own.max > widest.max:
        x = x.clip(max(own.min, widest.min), widest.max)
    return jnp.asarray(x, None if x.dtype == np.int32 else widest.dtype)


def values(x: Any, dtype: Any) -> Array:
    """Gives `dtype` to Python's numbers, and to JAX's weakly typed ones. An array keeps its own."""
    if isinstance(_array(x), Array):
        x = jnp.asarray(x)
        return jnp.asarray(x, dtype if x.weak_type and jnp.result_type(x, dtype) == dtype else None)
    if isinstance(x, np.ndarray | np.generic):
        return jnp.asarray(x)
    # A scatter converts the numbers, and refuses any that the dtype cannot hold.
    return jnp.asarray(skatter.scatter(np.zeros((1, *np.shape(x)), dtype), [0], x)[0])


def as_words(element: np.ndarray[Any, Any]) -> tuple[int, ...]:
    return tuple(np.frombuffer(element.tobytes().ljust(16, b"\0"), np.int64).tolist())


def needed(needs: Sequence[bool], variables: Sequence[str]) -> list[str]:
    if len(needs) != len(variables):
        raise ValueError(f"needs has {len(needs)} flags, but must have {len(variables)}")
    return [name for name, need in zip(variables, needs, strict=True) if flag(need, "needs")]
