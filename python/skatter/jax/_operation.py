"""An operation: its static options, and its rules for shapes, tangents and batches."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Collection
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from skatter.jax._xla import Arrays, Options

# These have the values of skatter.h.
Reduce = enum.IntEnum("Reduce", "sum prod min max mean logsumexp assign sub div var std")
OutOfRange = enum.IntEnum("OutOfRange", "error drop clamp", start=0)
Rule = enum.IntEnum("Rule", "exact first passthrough", start=0)
UniqueOrder = enum.IntEnum("UniqueOrder", "sorted first", start=0)
CooOrder = enum.IntEnum("CooOrder", "sorted input", start=0)

EXTREMA = Reduce.min, Reduce.max
_COMMON = Reduce.sum, Reduce.prod, *EXTREMA, Reduce.mean
SCATTER_REDUCTIONS = *_COMMON, Reduce.assign, Reduce.sub, Reduce.div
SEGMENT_REDUCTIONS = *_COMMON, Reduce.logsumexp, Reduce.var, Reduce.std


@dataclasses.dataclass(frozen=True, kw_only=True)
class Operation:
    """A field is an option of the C function, as an integer or a tuple of them. None omits it."""

    # The operands that have derivatives. The others are indices.
    variables: ClassVar[tuple[str, ...]]
    # The operand whose memory the first result takes over.
    in_place: ClassVar[str | None] = None
    # Whether the rules for derivatives get the result in place of the one variable.
    differentiates_by_result: ClassVar[bool] = False

    function: str

    def options(self) -> Options:
        fields = {k: x for k, x in vars(self).items() if k != "function" and x not in (None, ())}
        return {k: x if isinstance(x, tuple) else (int(x),) for k, x in fields.items()}

    def results(self, x: Arrays) -> Arrays:
        """Returns each result's shape and dtype, by the handler's name for it."""
        raise NotImplementedError

    def is_linear(self) -> bool:
        """Whether it is linear in all of its variables together."""
        return False

    def is_bilinear(self) -> bool:
        """Whether it has two variables, and is linear in each while the other is fixed."""
        return False

    def has_backward_kernel(self) -> bool:
        """Whether a kernel gives its gradients for real data."""
        return True

    def for_tangents(self) -> Operation:
        """Returns the call that a linear or bilinear operation makes on a tangent."""
        return self

    def tangent(self, x: Arrays, t: Arrays) -> Array:
        """Returns the first result's tangent, given those of some variables.

        It is written in differentiable calls, so JAX derives every higher derivative from it. A
        linear or bilinear operation that has a backward kernel needs no such rule.
        """
        raise NotImplementedError

    def batched(self, batch: Batch) -> Operation | None:
        """Lays out the batch for one call, and returns that call. None asks for a loop instead."""
        return None

    def unread(self, needs: Collection[str]) -> Collection[str]:
        """Returns the variables whose values the gradients of `needs` do not depend on."""
        if self.is_linear():
            return self.variables
        return needs if self.is_bilinear() and len(needs) == 1 else ()


def like(x: Any, shape: Any = None, dtype: Any = None) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(
        x.shape if shape is None else tuple(shape), x.dtype if dtype is None else dtype
    )


def share_of(shares: Array, values: Array) -> Array:
    """Returns their product, in which a share of 0 gives 0 even of an infinity or a NaN."""
    return shares * jnp.where(shares != 0, values, 0)


def jvp_of(function: Callable[[Arrays], Any], x: Arrays, t: Arrays) -> Any:
    """Returns the tangent of `function(x)`, given those of some of `x`."""
    return jax.jvp(lambda some: function({**x, **some}), [{k: x[k] for k in t}], [dict(t)])[1]


def widened(x: Array) -> Array:
    """Returns it in the kernels' accumulator type."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


class Place(NamedTuple):
    """Where a call's array has the batch."""

    axis: int = 0
    # If given, there is no axis for the batch. The examples lie end to end, each with this extent.
    extent: int | None = None

    def pack(self, x: Array) -> Array:
        """Takes the batch as the first axis."""
        x = jnp.moveaxis(x, 0, self.axis)
        return x if self.extent is None else jax.lax.collapse(x, self.axis, self.axis + 2)

    def unpack(self, x: Array, size: int) -> Array:
        if self.extent is not None:
            x = x.reshape(*x.shape[: self.axis], size, self.extent, *x.shape[self.axis + 1 :])
        return jnp.moveaxis(x, self.axis, 0)


class Batch:
    """The operands of a call under vmap, which a rule rearranges into those of one larger call."""

    def __init__(self, size: int, operands: Arrays, batched: Collection[str]) -> None:
        self.size = size
        self.batched = set(batched)  # These start with the batch as their first axis.
        self.operands = dict(operands)
        self.shapes = {k: x.shape[k in batched :] for k, x in operands.items()}  # Of an example.
        # Those of the variables that have the batch, and of the results. "out" is the first result.
        self.places = {"out": Place()}
        self.entries = 0  # Of an example, where the result "arg" numbers those of the whole batch.

    def example(self) -> Arrays:
        """Returns the shape and dtype of each operand of one example."""
        return {k: like(x, self.shapes[k]) for k, x in self.operands.items()}

    def each(self, name: str) -> Array:
        """Returns an operand for each example, even if they share it."""
        x = self.operands[name]
        return x if name in self.batched else jnp.broadcast_to(x, (self.size, *x.shape))

    def put(self, name: str, axis: int = 0, *, end_to_end: bool = False) -> None:
        """Gives an operand the batch on `axis`, or joins the examples along that axis."""
        self.places[name] = Place(axis, self.shapes[name][axis] if end_to_end else None)
        self.operands[name] = self.places[name].pack(self.each(name))
