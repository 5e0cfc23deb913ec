"""What the differentiable primitives share, and the primitive that is their gradient.

For a result y(x) and its `grad` g, the gradient is that of <g, y(x)>. So its own derivatives come
from two rules of the operation: push() for g, and for x the Hessian, which is symmetric.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, make_dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from skatter.torch._primitive import Flags, Optionals, Primitive, register, replace


def add(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    """None stands for zeros."""
    return b if a is None else a if b is None else a + b


def share_of(shares: Tensor, values: Tensor) -> Tensor:
    """Their product, in which no share of an infinity is 0."""
    return torch.where(shares != 0, shares * values, 0)


def zeros_like(x: Tensor) -> Tensor:
    """Returns zeros that take no memory."""
    return torch.zeros((), dtype=x.dtype, device=x.device).expand(x.shape)


def stand_in(x: Tensor) -> Tensor:
    """Returns a tensor that takes no memory, for a rule that needs only the shape and dtype."""
    return torch.empty_strided(x.shape, (0,) * x.ndim, dtype=x.dtype, device=x.device)


def holds(condition: Any) -> bool:
    """Evaluates a condition on sizes. A symbolic one is false, and is left to the kernel to check.

    Asking for its value would make the compiler specialise the graph on it.
    """
    return not isinstance(condition, torch.SymBool) and bool(condition)


def differ(shape: Sequence[Any], other: Sequence[Any]) -> bool:
    return len(shape) != len(other) or any(holds(a != b) for a, b in zip(shape, other, strict=True))


def check_dtype(name: str, x: Tensor, *dtypes: torch.dtype) -> None:
    if x.dtype not in dtypes:
        raise TypeError(f"{name} is {x.dtype}, but must be {' or '.join(map(str, dtypes))}")


def positive(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis is {axis}, but the tensor has rank {rank}")
    return axis % rank


def with_batch(x: Tensor, size: int, has_batch: bool) -> Tensor:
    return x if has_batch else x.expand(size, *x.shape)


def join(x: Tensor, axis: int) -> Tensor:
    """Lays the examples of a batch end to end, along their own `axis`."""
    return x.movedim(0, axis).flatten(axis, axis + 1)


def split(x: Tensor, axis: int, size: int, extent: int) -> Tensor:
    return x.unflatten(axis, (size, extent)).movedim(axis, 0)


class Joined(NamedTuple):
    """How the examples of a batch were laid end to end."""

    axes: tuple[int, ...]  # For each variable. The result's is the first one's.
    extent: int  # Of an example's result, along that axis.
    entries: int  # Of an example. A second result numbers them.


@dataclass
class Operation(Primitive):
    gradient: ClassVar[type[Gradient]]

    def run_backward(self, grad: Tensor, needs: Flags) -> Any:
        raise NotImplementedError

    def result_shape(self, grad: Tensor | None = None) -> Sequence[int]:
        """Returns the first result's shape. `grad` gives an extent that depends on the data."""
        return getattr(self, self.variables[0]).shape

    def fake(self) -> Optionals:
        first = getattr(self, self.variables[0])
        return [first.new_empty(self.result_shape(), dtype=self.result_dtype())]

    def can_defer(self) -> bool:
        return hasattr(self, "check")

    def is_linear(self) -> bool:
        """Whether the gradients depend on none of the variables' values."""
        return False

    def push(self, tangents: Optionals) -> Tensor:
        """Returns the first result's tangent. At least one of the variables' is given."""
        raise NotImplementedError

    def hessian(self, grad: Tensor, tangents: Optionals) -> Optionals:
        """Returns how the gradients change along the tangents. The default suits a linear call."""
        return [None] * len(tangents)

    def hessian_transposed(self, grad: Tensor, cotangents: Optionals) -> Optionals:
        return self.hessian(grad, cotangents)

    def lower(self, size: int, batched: set[str]) -> tuple[Operation, Joined | None]:
        """Returns one call for the batch, whose result has that first unless it was joined."""
        raise NotImplementedError

    def gradients(self, grad: Tensor, needs: Flags) -> Optionals:
        """Returns the gradient of each variable that is needed, and None for the others."""
        if not (grad.is_complex() and self.is_linear()):
            # PyTorch 2.7 cannot compile vars(self).
            return self.gradient(grad, needs, *[getattr(self, x) for x, _ in self.signature])()
        # The kernels' gradients are real. A call that is linear treats the two parts alike.
        variables = {name: getattr(self, name) for name in self.variables}
        real = replace(self, **{k: stand_in(x.real) for k, x in variables.items() if x is not None})
        parts = zip(real.gradients(grad.real, needs), real.gradients(grad.imag, needs), strict=True)
        return [None if x is None else torch.complex(x, y) for x, y in parts]

    def first_gradient(self, grad: Tensor) -> Tensor:
        return self.gradients(grad, [name == self.variables[0] for name in self.variables])[0]

    def vjp(self, grads: Optionals, needs: Flags) -> Optionals:
        return self.gradients(grads[0], needs)

    def jvp(self, tangents: Optionals) -> Optionals:
        return [self.push(tangents)]

    def vmap(self, size: int, batched: set[str]) -> Optionals:
        call, joined = self.lower(size, batched)
        if joined is None:
            return call()
        result, *numbers = (
            split(x, joined.axes[0], size, joined.extent) for x in call() if x is not None
        )
        return [result, *(torch.where(x < 0, x, x % max(joined.entries, 1)) for x in numbers)]


@dataclass
class Gradient(Primitive):
    """Its fields are these two and then its operation's. It has a result for each variable."""

    operation: ClassVar[type[Operation]]

    grad: Tensor
    needs: Flags

    @property
    def call(self) -> Operation:
        return self.operation(*list(vars(self).values())[2:])

    def _needed(self) -> list[str]:
        return [x for x, need in zip(self.operation.variables, self.needs, strict=True) if need]

    def run(self, out: Any = None) -> Any:
        return self.call.run_backward(self.grad, self.needs)

    def check_shapes(self) -> None:
        call = self.call
        call.check_shapes()
        check_grad(self.grad, call)

    def miniature(self) -> Gradient:
        return replace(super().miniature(), **vars(self.call.miniature()))

    def fake(self) -> Optionals:
        variables = (getattr(self, name) for name in self.operation.variables)
        return [
            x.new_empty(x.shape) if need else None
            for x, need in zip(variables, self.needs, strict=True)
        ]

    def vjp(self, grads: Optionals, needs: Flags) -> Optionals:
        call = self.call
        of_variables: Optionals = [None] * len(grads)
        if any(needs[1:]):
            of_variables = call.hessian_transposed(self.grad, grads)
        return [call.push(grads) if needs[0] else None, *of_variables]

    def jvp(self, tangents: Optionals) -> Optionals:
        call = self.call
        by_grad: Optionals = [None] * len(self.needs)
        by_variables = by_grad
        if tangents[0] is not None:
            by_grad = call.gradients(tangents[0], self.needs)
        if any(tangent is not None for tangent in tangents[1:]):
            by_variables = call.hessian(self.grad, tangents[1:])
        totals = map(add, by_grad, by_variables)
        return [
            None if not need else torch.zeros_like(getattr(self, name)) if total is None else total
            for name, need, total in zip(call.variables, self.needs, totals, strict=True)
        ]

    def vmap(self, size: int, batched: set[str]) -> Optionals:
        # Each example has gradients of its own, even of what all of them share.
        needed = {x: with_batch(getattr(self, x), size, x in batched) for x in self._needed()}
        call, joined = replace(self.call, **needed).lower(size, batched | set(needed))
        grad = with_batch(self.grad, size, "grad" in batched)
        results = list(
            call.gradients(grad if joined is None else join(grad, joined.axes[0]), self.needs)
        )
        for name, like in needed.items():
            place = call.variables.index(name)
            result: Tensor = results[place]
            if joined is not None:
                axis = joined.axes[place]
                result = split(result, axis, size, like.shape[axis + 1])
            results[place] = result.reshape(like.shape)
        return results


def check_grad(grad: Tensor, call: Operation) -> None:
    check_dtype("grad", grad, call.result_dtype())
    if differ(grad.shape, shape := call.result_shape(grad)):
        raise ValueError(f"grad has shape {tuple(grad.shape)}, but must have shape {tuple(shape)}")


def register_with_gradient(cls: type[Operation]) -> None:
    """Defines the operators <name> and <name>_backward."""
    members = {
        "name": f"{cls.name}_backward",
        "variables": ("grad", *cls.variables),
        "indices": cls.indices,
        "num_results": len(cls.variables),
        "operation": cls,
    }
    own = [(field.name, field.type) for field in fields(cls)]
    gradient = make_dataclass(f"{cls.__name__}Gradient", own, bases=(Gradient,), namespace=members)
    cls.gradient = register(gradient)
    register(cls)
