"""Makes a call of skatter's into an operator of PyTorch's, with derivatives.

A primitive is a dataclass of a call's arguments, with rules for its shapes, its derivatives and its
batching. The rules are written in terms of primitives, so that the transforms nest.

An eager call on ordinary tensors runs at once, inside `_Skatter` if it wants a gradient. Any
other call goes to the operator, so that compilers, tracers and torch.func treat it as they do a
built-in one. The operator's autograd kernel is that same `_Skatter`.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

import skatter
from skatter.torch import _context
from skatter.torch._context import has_memory, is_eager
from skatter.torch._convert import CHECKS, as_choice, as_flag, as_integer, check_number, numpy_dtype
from skatter.torch._plan import OperandPlan, Plan, tensor_of

# Tensors, with None for one that is absent. The rules know from the call which those are.
Optionals = Sequence[Any]

# A field's annotation gives its type in the operator's schema. A Plan becomes two arguments.
Index: TypeAlias = Tensor | Plan
Size = int
Shape = Sequence[int]
Axes = Sequence[int]
Flags = Sequence[bool]
Number = complex
_SCHEMA_TYPES = {
    "Index": "Tensor",
    "Size": "SymInt",
    "Shape": "SymInt[]",
    "Axes": "int[]",
    "Flags": "int[]",  # torch.jit.trace cannot record a list of bools.
    "Number": "Scalar",
    "Check": "int",
}

LIBRARY = torch.library.Library("skatter", "DEF")
COMPILES = [torch.Tag.pt2_compliant_tag]

_P = TypeVar("_P", bound="Primitive")


def replace(call: _P, **changes: Any) -> _P:
    """`dataclasses.replace`, which would take longer than a small call."""
    return type(call)(*(vars(call) | changes).values())


class Primitive:
    name: ClassVar[str]
    # The fields that have derivatives, in the order of the rules' tangents and gradients.
    variables: ClassVar[tuple[str, ...]] = ()
    indices: ClassVar[tuple[str, ...]] = ()
    # The optional fields that hold a size or an element, which may be given as a tensor.
    numbers: ClassVar[tuple[str, ...]] = ()
    # The operator always has this many results, with None for those that were not asked for.
    num_results: ClassVar[int] = 1
    # register() works these out: the variables and indices, and each field with its annotation.
    operands: ClassVar[tuple[str, ...]]
    signature: ClassVar[tuple[tuple[str, str], ...]]

    def run(self, out: Any = None) -> Any:
        """Calls skatter, and returns what that does."""
        raise NotImplementedError

    def takes_plan(self, name: str) -> bool:
        return name in ("ids", "rows")

    def result_dtype(self) -> torch.dtype:
        """Returns the first result's dtype."""
        dtype: torch.dtype = getattr(self, self.variables[0]).dtype
        return dtype

    def check_shapes(self) -> None:
        """Raises where extents, or two dtypes, do not fit together."""

    def fake(self) -> Optionals:
        """Returns empty results."""
        raise NotImplementedError

    def vjp(self, grads: Optionals, needs: Flags) -> Optionals:
        """Returns the variables' gradients, given the results'."""
        raise NotImplementedError(f"skatter.torch.{self.name} has no derivative")

    def jvp(self, tangents: Optionals) -> Optionals:
        """Returns the tangents of the first results, given the variables'."""
        raise NotImplementedError(f"skatter.torch.{self.name} has no derivative")

    def vmap(self, size: int, batched: set[str]) -> Optionals:
        """The fields in `batched` have the batch as their first axis, and so do the results."""
        raise NotImplementedError(f"skatter.torch.{self.name} cannot be batched by vmap")

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        """Returns the fields to change in the call that vjp(), or with no `needs` jvp(), gets."""
        return {}

    def can_defer(self) -> bool:
        """Whether the call that kept() gives has `check`, and can do without waiting for a GPU."""
        return False

    def miniature(self: _P) -> _P:
        """Returns the same call on NumPy arrays of one element, with the same ranks and dtypes."""
        fields = vars(self)
        values = {name: _miniature(fields[name], 1) for name in self.variables}
        return replace(self, **values, **{x: _miniature(fields[x], 0) for x in self.indices})

    def validate(self) -> None:
        """Raises what skatter would for these shapes, dtypes and options. It reads no data."""
        self.check_devices()
        self.check_shapes()
        # The rest does not depend on the extents, so skatter itself can check it on a miniature.
        try:
            self.miniature().run()
        except TypeError as error:
            dtype = getattr(self, self.variables[0]).dtype
            if numpy_dtype(dtype).kind != "V":
                raise
            # NumPy has no name for it.
            raise TypeError(
                f"only gather, transpose and assign take {dtype}, and have no gradient for it; "
                "convert it to a wider type"
            ) from error

    def check_devices(self) -> None:
        device = getattr(self, self.variables[0]).device
        for name in self.operands:
            x = getattr(self, name)
            if x is not None and x.device != device:
                raise ValueError(f"{name} is on {x.device}, beside a tensor on {device}")

    def __call__(self) -> Optionals:
        return self.at_once() if self.can_run_at_once() else self.by_operator()

    def can_run_at_once(self) -> bool:
        if not is_eager():
            return False
        for name in self.operands:
            x = getattr(self, name)
            if (
                x is not None
                and not has_memory(x)
                and not (isinstance(x, Plan) and x._has_memory())
            ):
                return False
        return True

    def at_once(self) -> Optionals:
        if self.wants_gradient():
            return differentiate(self, Primitive.compute, with_jvp=False)
        return self.compute()

    def by_operator(self) -> Optionals:
        self.check_devices()
        results = getattr(torch.ops.skatter, self.name).default(*self.arguments())
        return (results,) if self.num_results == 1 else results

    def wants_gradient(self) -> bool:
        if torch.is_grad_enabled():
            for name in self.variables:
                if (x := getattr(self, name)) is not None and x.requires_grad:
                    return True
        return False

    def compute(self, out: Any = None) -> Optionals:
        """Runs the call out of autograd's sight."""
        call = self
        for name in self.variables:
            if (x := getattr(self, name)) is not None and x.requires_grad:
                call = replace(self) if call is self else call
                setattr(call, name, x.data)
        return self.all_results(call.run(out))

    def all_results(self, results: Any) -> Optionals:
        """Takes one result or a tuple of them, and adds None for each that is absent."""
        if type(results) is not tuple:
            results = (results,)
        return results + (None,) * (self.num_results - len(results))

    def arguments(self) -> list[Any]:
        """Returns the operator's arguments."""
        arguments = []
        for name, annotation in self.signature:
            x = getattr(self, name)
            if annotation.startswith("Index"):
                arguments += [tensor_of(x), x._num_segments if isinstance(x, Plan) else None]
            elif x is None and annotation.endswith("None"):
                arguments.append(None)
            else:
                arguments.append(_as_argument(x, name, annotation.partition(" ")[0]))
        return arguments

    @classmethod
    def of(cls: type[_P], arguments: Sequence[Any]) -> _P:
        """The inverse of arguments()."""
        rest, fields = iter(arguments), []
        for _, annotation in cls.signature:
            x = CHECKS[next(rest)] if annotation == "Check" else next(rest)
            extent = next(rest) if annotation.startswith("Index") else None
            fields.append(x if extent is None else OperandPlan(x, extent))
        return cls(*fields)


def _as_argument(x: Any, name: str, annotation: str) -> Any:
    """The extension takes NumPy's integers and bools as options, and the dispatcher does not."""
    if annotation == "int":
        return int(as_integer(x, name))
    if annotation == "Check":
        return check_number(x)
    if annotation == "bool":
        return as_flag(x, name)
    return as_choice(x, name) if annotation == "str" else x


def _like_example(batch: Tensor) -> Tensor:
    return torch.empty((), dtype=batch.dtype, device=batch.device).expand(batch.shape[1:])


@functools.cache
def _miniature_plan() -> skatter.Plan:
    return skatter.Plan([0], 1)


def _miniature(x: Any, value: int) -> Any:
    if x is None:
        return None
    if isinstance(x, Plan):
        return _miniature_plan()
    array = np.zeros((1,) * x.ndim, numpy_dtype(x.dtype))
    return array if array.dtype.kind == "V" else np.full_like(array, value)


class _Skatter(torch.autograd.Function):
    """The autograd node of any primitive, which users see by this name in `grad_fn`."""

    @staticmethod
    def forward(
        ctx: Any, call: Primitive, compute: Any, with_jvp: bool, *variables: Any
    ) -> Optionals:
        results = compute(call)
        if results[0] is variables[0]:
            ctx.mark_dirty(results[0])
        ctx.set_materialize_grads(False)
        if with_jvp:
            ctx.save_for_forward(*_keep(ctx, call, call.kept(results, None)))
        if any(needs := ctx.needs_input_grad[3:]):
            ctx.save_for_backward(*_keep(ctx, call, call.kept(results, needs)))
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Optionals:
        if all(grad is None for grad in grads):
            return (None,) * len(ctx.needs_input_grad)
        call = _restore(ctx, ctx.saved_tensors)
        return None, None, None, *call.vjp(grads, ctx.needs_input_grad[3:])

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Optionals:
        # PyTorch turns forward mode off here, which would make the jvp of a jvp zero.
        with _context.set_forward_mode(True):
            primals = [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
            call = _restore(ctx, primals)
            return call.all_results(tuple(call.jvp(tangents[3:])))


def _keep(ctx: Any, call: Primitive, changes: dict[str, Any]) -> list[Tensor]:
    """Stores the call but for its tensors, which it returns for autograd to save."""
    fields, names, tensors = vars(call) | changes, [], []
    # The call has checked its indices, so its derivatives need not wait for a GPU to do so again.
    if call.can_defer() and fields["check"]:
        fields["check"] = "deferred"
    for name in call.operands:
        if (x := fields[name]) is not None and not isinstance(x, Plan):
            names.append(name)
            tensors.append(x)
            fields[name] = None
    ctx.kept = type(call), fields, names
    return tensors


def _restore(ctx: Any, tensors: Sequence[Tensor]) -> Primitive:
    kind, fields, names = ctx.kept
    fields = fields.copy()
    fields.update(zip(names, tensors, strict=True))
    return kind(*fields.values())


# Function.apply itself would hand the call to torch.func, which by now has done its part.
_apply = super(torch.autograd.Function, _Skatter).apply


def differentiate(
    call: Primitive, compute: Callable[[Primitive], Optionals], with_jvp: bool
) -> Optionals:
    """Returns `compute(call)`, with derivatives. Its first result may be the first variable."""
    return _apply(call, compute, with_jvp, *[getattr(call, name) for name in call.variables])


def parameters(cls: type[Primitive]) -> str:
    """Returns the parameters in the schema of a primitive's operator."""
    declarations = []
    for name, annotation in cls.signature:
        base, optional, _ = annotation.partition(" | None")
        declarations.append(f"{_SCHEMA_TYPES.get(base, base)}{'?' if optional else ''} {name}")
        if base == "Index":
            declarations.append(f"SymInt? {name}_extent")
    return ", ".join(declarations)


def register(cls: type[_P]) -> type[_P]:
    """Defines torch.ops.skatter.<name>."""
    cls.operands = cls.variables + cls.indices
    cls.signature = tuple((x.name, str(x.type)) for x in dataclasses.fields(cls))  # type: ignore[arg-type]
    # The older vmap, behind `is_grads_batched`, loops over an operator unless it returns a list.
    returns = ", ".join(["Tensor"] * cls.num_results)
    LIBRARY.define(f"{cls.name}({parameters(cls)}) -> ({returns})", tags=COMPILES)
    operator = getattr(torch.ops.skatter, cls.name).default
    names = [declaration.split()[1] for declaration in parameters(cls).split(", ")]

    def returned(results: Optionals) -> Any:
        return results[0] if cls.num_results == 1 else tuple(results)

    def kernel(*arguments: Any) -> Any:
        return returned(cls.of(arguments).compute())

    def fake(*arguments: Any) -> Any:
        call = cls.of(arguments)
        call.validate()
        return returned(call.all_results(tuple(call.fake())))

    def autograd(*arguments: Any) -> Any:
        had_grad = torch.is_grad_enabled()

        def compute(call: Primitive) -> Optionals:
            # A Function turns both modes off, but the outer levels of torch.func still need them.
            with (
                torch.set_grad_enabled(had_grad),
                _context.set_forward_mode(True),
                _context.below_autograd(),
            ):
                return call.all_results(operator(*arguments))

        with _context.one_level_of_autograd():
            return returned(differentiate(cls.of(arguments), compute, with_jvp=True))

    def vmap(info: Any, in_dims: Sequence[Any], *arguments: Any) -> Any:
        dims = {name: dim for name, dim in zip(names, in_dims, strict=True) if type(dim) is int}
        moved = [
            x.movedim(dims[name], 0) if name in dims else x
            for name, x in zip(names, arguments, strict=True)
        ]
        call = cls.of(moved)
        # Joining the examples would hide a wrong shape or dtype, so one is checked by itself.
        replace(call, **{x: _like_example(getattr(call, x)) for x in dims}).validate()
        results = call.all_results(tuple(call.vmap(info.batch_size, set(dims))))
        return returned(results), returned([None if x is None else 0 for x in results])

    LIBRARY.impl(cls.name, kernel, "CompositeExplicitAutograd")
    LIBRARY.impl(cls.name, autograd, "Autograd")
    torch.library.register_fake(operator, fake, lib=LIBRARY)
    torch.library.register_vmap(operator, vmap, lib=LIBRARY)
    return cls
