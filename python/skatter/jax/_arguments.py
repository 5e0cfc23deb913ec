"""Converts a call's arguments by the rules of plain skatter, as far as JAX's types allow."""

import enum
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import skatter
from skatter.jax._operation import OutOfRange, Reduce

_E = TypeVar("_E", bound=enum.IntEnum)
_OTHER_NAMES = {"add": "sum", "mul": "prod", "amin": "min", "amax": "max"}


def choice(value: Any, name: str, choices: Iterable[_E]) -> _E:
    by_name = {each.name: each for each in choices}
    if not isinstance(value, str) or value not in by_name:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(by_name)}")
    return by_name[value]


def reduction(value: Any, choices: Iterable[Reduce]) -> Reduce:
    return choice(_OTHER_NAMES.get(str(value), value), "reduce", choices)


def static(value: Any, name: str) -> Any:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"{name} is traced, but must be static; see static_argnames of jax.jit")
    return value


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(value, str) and np.ndim(value) == 0


def flag(value: Any, name: str, choices: str = "True or False") -> bool:
    if not _is_number(static(value, name)):
        raise TypeError(f"{name} must be {choices}, not {value!r}")
    return bool(value)


def real(value: Any, name: str) -> float:
    if not _is_number(static(value, name)):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(value)


def integer(value: Any, name: str, limit: int = 2**31) -> int:
    if not hasattr(static(value, name), "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not -limit <= (number := operator.index(value)) < limit:
        raise ValueError(f"{name} is {number}, which is too large")
    return number


def integers(values: Any, name: str, limit: int = 2**31) -> tuple[int, ...]:
    if not np.iterable(static(values, name)):
        raise TypeError(f"{name} must be a sequence of integers, not {values!r}")
    return tuple(integer(value, f"a value of {name}", limit) for value in values)


def axis_of(value: Any, rank: int, name: str = "axis") -> int:
    if not -rank <= (axis := integer(value, name)) < rank:
        raise ValueError(f"{name} is {axis}, but the array has rank {rank}")
    return axis % rank


def checks(check: Any) -> bool:
    return check == "deferred" or flag(check, "check", "True, False or 'deferred'")


def index_options(wrap_negative: Any, out_of_range: Any, check: Any) -> dict[str, Any]:
    return {
        "wrap_negative": flag(wrap_negative, "wrap_negative"),
        "out_of_range": choice(out_of_range, "out_of_range", OutOfRange),
        "check": checks(check),
    }


def _array(x: Any) -> Any:
    """Leaves what is on the host there, where it has all of its bits."""
    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x))
    return jnp.asarray(x) if is_traced or isinstance(x, Array) else np.asarray(x)


def widest_integer() -> "np.iinfo[Any]":
    """Returns the limits of int64, or of int32 unless jax_enable_x64 is on."""
    return np.iinfo(jax.dtypes.canonicalize_dtype(np.int64))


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
    own, widest = np.iinfo(x.dtype), widest_integer()
    if own.max > widest.max:
        x = x.clip(max(own.min, widest.min), widest.max)
    return jnp.asarray(x, None if x.dtype == np.int32 else widest.dtype)


def values(x: Any, name: str, dtype: Any) -> Array:
    """Gives `dtype` to Python's numbers, and to JAX's weakly typed ones. An array keeps its own."""
    if isinstance(x, np.ndarray | np.generic):
        return jnp.asarray(x)
    if isinstance(_array(x), Array):
        leaves = jax.tree.leaves(x)
        is_weak = all(jax.typeof(leaf).weak_type for leaf in leaves)
        return jnp.asarray(
            x, dtype if is_weak and jnp.result_type(*leaves, dtype) == dtype else None
        )
    # A scatter converts the numbers, and refuses any that the dtype cannot hold.
    try:
        return jnp.asarray(skatter.scatter(np.zeros((1, *np.shape(x)), dtype), [0], x)[0])
    except (TypeError, ValueError, OverflowError) as error:
        raise type(error)(str(error).replace("updates", name, 1)) from None


def as_words(element: np.ndarray[Any, Any]) -> tuple[int, ...]:
    """Returns an element's bits as integers, which is how the handler takes every option."""
    return tuple(np.frombuffer(element.tobytes().ljust(16, b"\0"), np.int64).tolist())


def needs(flags: Any) -> tuple[bool, bool]:
    if not isinstance(flags, Sequence) or len(flags) != 2:
        raise ValueError(f"needs is {flags!r}, but must be a pair of bools")
    return flag(flags[0], "needs"), flag(flags[1], "needs")
