"""The primitives of gather and scatter, each for its three forms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

import skatter
from skatter.torch._convert import Check
from skatter.torch._operation import (
    Operation,
    check_dtype,
    holds,
    positive,
    register_with_gradient,
    share_of,
    stand_in,
    with_batch,
    zeros_like,
)
from skatter.torch._plan import Plan, native, tensor_of
from skatter.torch._primitive import Flags, Index, Optionals, replace
from skatter.torch._products import Dual, products_of_others

LINEAR = ("assign", "sum", "add", "sub", "mean")
EXTREMA = ("min", "max", "amin", "amax")
PRODUCTS = ("prod", "mul")


@dataclass
class Indexing(Operation):
    indices = ("index",)

    form: str  # "", "_elements" or "_nd"
    table: Tensor
    index: Index
    axis: int = 0
    batch_dims: int = 0
    wrap_negative: bool = False
    out_of_range: str = "error"
    check: Check = True

    def _invoke(self, suffix: str, *arguments: Any, **keywords: Any) -> Any:
        # Not every form has these.
        if self.axis != 0:
            keywords["axis"] = self.axis
        if self.batch_dims != 0:
            keywords["batch_dims"] = self.batch_dims
        return getattr(skatter, self.name + self.form + suffix)(
            *arguments,
            wrap_negative=self.wrap_negative,
            out_of_range=self.out_of_range,
            check=self.check,
            **keywords,
        )

    def takes_plan(self, name: str) -> bool:
        return self.form == ""

    def entries_shape(self) -> list[int]:
        """Returns the shape of what the index selects."""
        table, index = list(self.table.shape), list(tensor_of(self.index).shape)
        batch = self.batch_dims
        if self.form == "_elements":
            return index
        if self.form == "_nd":
            return table[:batch] + index[batch:-1] + table[batch + index[-1] :]
        axis = positive(self.axis, len(table))
        return table[:axis] + index[batch:] + table[axis + 1 :]

    def check_shapes(self) -> None:
        table, index = tuple(self.table.shape), tuple(tensor_of(self.index).shape)
        batch = self.batch_dims
        fits = 0 <= batch <= min(len(table), len(index)) and not any(
            holds(index[i] != 1) and holds(index[i] != table[i]) for i in range(batch)
        )
        if self.form == "_nd":
            fits = fits and batch < len(index) and not holds(batch + index[-1] > len(table))
        elif self.form == "_elements":
            others = set(range(len(table))) - {positive(self.axis, len(table))}
            fits = len(index) == len(table) and not any(holds(index[i] > table[i]) for i in others)
        else:
            extent = table[positive(self.axis, len(table))]
            if isinstance(self.index, Plan) and holds(self.index._num_segments != extent):
                raise ValueError(
                    f"index is a plan for {self.index._num_segments} segments, but there are "
                    f"{extent} slices along the axis"
                )
        if not fits:
            raise ValueError(
                f"index has shape {index}, which {self.name}{self.form} cannot apply to shape "
                f"{table}" + (f" with batch_dims={batch}" if batch else "")
            )

    def miniature(self) -> Any:
        call: Any = super().miniature()
        if self.form == "_nd":
            call.index = np.repeat(call.index, int(tensor_of(self.index).shape[-1]), -1)
        return call

    def _lowered(self, size: int, batched: set[str]) -> dict[str, Any]:
        table = with_batch(self.table, size, "table" in batched)
        changes: dict[str, Any] = {"table": table}
        if self.form != "_nd":
            changes["axis"] = positive(self.axis, table.ndim - 1) + 1
        if self.form == "" and self.batch_dims == 0 and "index" not in batched:
            return changes
        changes["index"] = with_batch(tensor_of(self.index), size, "index" in batched)
        if self.form != "_elements":
            changes["batch_dims"] = self.batch_dims + 1
        if isinstance(self.index, Plan):
            changes |= {"wrap_negative": False, "out_of_range": "drop"}
        return changes


@dataclass
class Gather(Indexing):
    name = "gather"
    variables = ("table",)

    def run(self, out: Any = None) -> Any:
        return self._invoke("", self.table, native(self.index), out=out)

    def run_backward(self, grad: Tensor, needs: Flags) -> Any:
        return self._invoke("_backward", grad, self.table, native(self.index))

    def result_shape(self, grad: Tensor | None = None) -> list[int]:
        return self.entries_shape()

    def is_linear(self) -> bool:
        return True

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        return {"table": stand_in(self.table)}

    def push(self, tangents: Optionals) -> Tensor:
        return replace(self, table=tangents[0])()[0]

    def lower(self, size: int, batched: set[str]) -> tuple[Gather, None]:
        return replace(self, **self._lowered(size, batched)), None


@dataclass
class Scatter(Indexing):
    name = "scatter"
    variables = ("table", "updates")

    updates: Tensor = None
    reduce: str = "assign"
    include_self: bool = True
    rule: str = "exact"

    def run(self, out: Any = None) -> Any:
        if self.rule not in ("exact", "first", "passthrough"):
            raise ValueError(f"rule must be 'exact', 'first' or 'passthrough', not {self.rule!r}")
        operands = (self.table, native(self.index), self.updates)
        return self._invoke(
            "", *operands, reduce=self.reduce, include_self=self.include_self, out=out
        )

    def run_backward(self, grad: Tensor, needs: Flags) -> Any:
        return self._invoke(
            "_backward",
            grad,
            self.table,
            native(self.index),
            self.updates,
            reduce=self.reduce,
            include_self=self.include_self,
            rule=self.rule,
            needs=needs,
        )

    def check_shapes(self) -> None:
        super().check_shapes()
        check_dtype("updates", self.updates, self.table.dtype)
        given, wanted = tuple(self.updates.shape), tuple(self.entries_shape())
        pairs = zip(reversed(given), reversed(wanted), strict=False)
        if len(given) > len(wanted) or any(holds(a != 1) and holds(a != b) for a, b in pairs):
            raise ValueError(f"updates has shape {given}, which does not broadcast to {wanted}")

    def is_linear(self) -> bool:
        return self.reduce in LINEAR or self.rule == "passthrough"

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        if self.is_linear():
            return {"table": stand_in(self.table), "updates": stand_in(self.updates)}
        return {} if self.include_self else {"table": stand_in(self.table)}

    def gradients(self, grad: Tensor, needs: Flags) -> Optionals:
        if self.is_linear() or not grad.is_complex() or self.reduce not in PRODUCTS:
            return super().gradients(grad, needs)
        gradients = self._scaled(grad, self._slopes([None, None]).values.conj())
        return [x if need else None for x, need in zip(gradients, needs, strict=True)]

    def push(self, tangents: Optionals) -> Tensor:
        of_table = zeros_like(self.table) if tangents[0] is None else tangents[0]
        of_updates = zeros_like(self.updates) if tangents[1] is None else tangents[1]
        if not self.is_linear():
            each = replace(self, updates=self.updates.expand(self.entries_shape()))
            shares = each.gradients(torch.ones_like(self.table), (True, True))
            of_table, of_updates = map(share_of, (x.conj() for x in shares), (of_table, of_updates))
        linear = replace(self, table=of_table, updates=of_updates)
        if self.reduce not in LINEAR or self.rule == "passthrough":
            linear = replace(linear, reduce="sum", include_self=True)
        return linear()[0]

    def hessian(self, grad: Tensor, tangents: Optionals) -> Optionals:
        if self.is_linear() or self.reduce in EXTREMA:
            return [None, None]
        return self._scaled(grad, self._slopes(tangents).tangents)

    def lower(self, size: int, batched: set[str]) -> tuple[Scatter, None]:
        call = replace(self, **self._lowered(size, batched))
        if "updates" in batched:
            # The batch has to stay first when the other axes broadcast.
            missing = [1] * (len(call.entries_shape()) - self.updates.ndim)
            call.updates = self.updates.reshape(size, *missing, *self.updates.shape[1:])
        return call, None

    # The rules for prod and div see one flat list of terms: the target's elements, and then those
    # of the updates.

    def _gathered(self, table: Tensor) -> Tensor:
        options = (self.axis, self.batch_dims, self.wrap_negative, self.out_of_range, self.check)
        return Gather(self.form, table, self.index, *options)()[0]

    def _terms(self, table: Tensor, updates: Tensor) -> Tensor:
        updates = updates.expand(self.entries_shape())
        return torch.cat([table.reshape(table.numel()), updates.reshape(updates.numel())])

    def _slopes(self, tangents: Optionals) -> Dual:
        """Returns the result's derivative by each term, and how that changes along the tangents."""
        table, updates = self.table, self.updates
        of_table = zeros_like(table) if tangents[0] is None else tangents[0]
        of_updates = zeros_like(updates) if tangents[1] is None else tangents[1]
        numbers = torch.arange(1, table.numel() + 1, device=table.device).view(table.shape)
        destinations = self._gathered(numbers)
        if not self.include_self:
            # An element with updates leaves its group, and the value of any other does not matter.
            numbers = replace(
                self, table=numbers, updates=numbers.new_zeros(()), reduce="prod", include_self=True
            )()[0]
            table, of_table = zeros_like(table), zeros_like(table)
        ids = self._terms(numbers, destinations) - 1
        if self.reduce != "div":
            terms = Dual(self._terms(table, updates), self._terms(of_table, of_updates))
            return products_of_others(terms, ids)
        # A quotient is the product of the reciprocals, whose own derivative is -1 / u^2.
        inverse = torch.where(destinations > 0, updates.double(), 1).reciprocal()
        slope = -inverse.square()
        terms = Dual(self._terms(table, inverse), self._terms(of_table, slope * of_updates))
        ones = torch.ones_like(table)
        chain = Dual(
            self._terms(ones, slope), self._terms(ones * 0, -2 * slope * inverse * of_updates)
        )
        return products_of_others(terms, ids).times(chain)

    def _scaled(self, grad: Tensor, factors: Tensor) -> Optionals:
        """Multiplies each term's factor by `grad` at its destination, in the variables' shapes."""
        size, shape = self.table.numel(), self.entries_shape()
        of_table = grad * factors[:size].reshape(self.table.shape)
        of_updates = self._gathered(grad) * factors[size:].reshape(shape)
        return [of_table.to(grad.dtype), of_updates.sum_to_size(self.updates.shape).to(grad.dtype)]


register_with_gradient(Gather)
register_with_gradient(Scatter)
