"""The primitive of gather_dot. It is linear in each table, so all of its derivatives stay fused."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch import Tensor

import skatter
from skatter.torch._convert import Check
from skatter.torch._operation import (
    Joined,
    Operation,
    add,
    check_dtype,
    differ,
    holds,
    join,
    register_with_gradient,
    stand_in,
)
from skatter.torch._plan import Plan, native, tensor_of
from skatter.torch._primitive import Flags, Index, Optionals, replace
from skatter.torch._segments import Segmented


@dataclass
class GatherDot(Operation):
    name = "gather_dot"
    variables = ("a", "b")
    indices = ("a_index", "b_index")

    a: Tensor
    b: Tensor
    a_index: Index
    b_index: Index
    wrap_negative: bool = False
    out_of_range: str = "error"
    check: Check = True

    def run(self, out: Any = None) -> Any:
        return skatter.gather_dot(*self._inputs(), **self._options(), out=out)

    def run_backward(self, grad: Tensor, needs: Flags) -> Any:
        inputs, options = self._inputs(), self._options()
        return skatter.gather_dot_backward(grad, *inputs, **options, needs=list(needs))

    def _inputs(self) -> tuple[Any, ...]:
        return self.a, self.b, native(self.a_index), native(self.b_index)

    def _options(self) -> dict[str, Any]:
        return {
            "wrap_negative": self.wrap_negative,
            "out_of_range": self.out_of_range,
            "check": self.check,
        }

    def takes_plan(self, name: str) -> bool:
        return True

    def check_shapes(self) -> None:
        a, b = tuple(self.a.shape), tuple(self.b.shape)
        check_dtype("b", self.b, self.a.dtype)
        if len(a) < 2:
            raise ValueError(
                f"a has shape {a}, but must have an axis of rows and an axis of features"
            )
        if differ(a[1:], b[1:]):
            raise ValueError(
                f"b has shape {b} and a has shape {a}, but only their first axes may differ"
            )
        for name, rows, index in [("a", a[0], self.a_index), ("b", b[0], self.b_index)]:
            if len(shape := tuple(tensor_of(index).shape)) != 1:
                raise ValueError(f"{name}_index has shape {shape}, but must have one axis")
            if isinstance(index, Plan) and holds(index._num_segments != rows):
                raise ValueError(
                    f"{name}_index is a plan for {index._num_segments} segments, but {name} has "
                    f"{rows} rows"
                )
        if holds((entries := tensor_of(self.b_index).shape[0]) != self._entries()):
            raise ValueError(f"b_index has {entries} entries, but a_index has {self._entries()}")

    def _entries(self) -> int:
        return tensor_of(self.a_index).shape[-1]

    def result_shape(self, grad: Tensor | None = None) -> list[int]:
        return [self._entries(), *self.a.shape[1:-1]]

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        # Only the gradient of one table reads the values of the other.
        if needs is None or all(needs):
            return {}
        return {"a": stand_in(self.a)} if needs[0] else {"b": stand_in(self.b)}

    def push(self, tangents: Optionals) -> Tensor:
        of_a, of_b = tangents
        return add(
            None if of_a is None else replace(self, a=of_a)()[0],
            None if of_b is None else replace(self, b=of_b)()[0],
        )

    def hessian(self, grad: Tensor, tangents: Optionals) -> Optionals:
        of_a, of_b = tangents
        return [
            None if of_b is None else replace(self, b=of_b).gradients(grad, (True, False))[0],
            None if of_a is None else replace(self, a=of_a).gradients(grad, (False, True))[1],
        ]

    def lower(self, size: int, batched: set[str]) -> tuple[GatherDot, Joined]:
        a, a_index = self._joined("a", size, batched)
        b, b_index = self._joined("b", size, batched)
        call = GatherDot(a, b, a_index, b_index, False, "drop", self.check)
        return call, Joined((0, 0), self._entries(), self._entries())

    def _joined(self, name: str, size: int, batched: set[str]) -> tuple[Tensor, Tensor]:
        """Returns one table for all the examples, and the row of each of their entries, or -1."""
        table, index = getattr(self, name), getattr(self, f"{name}_index")
        numbered = Segmented(table, **self._options()).numbered
        if name in batched:
            return join(table, 0), numbered(size, table.shape[1], index)
        # A table that the examples share is not repeated.
        if f"{name}_index" in batched:
            return table, numbered(1, table.shape[0], index.flatten())
        return table, numbered(1, table.shape[0], index).repeat(size)


register_with_gradient(GatherDot)
