"""The primitives that take no index: transpose and unique."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import skatter
from skatter.torch._operation import positive, stand_in
from skatter.torch._primitive import Axes, Flags, Number, Optionals, Primitive, register, replace


@register
@dataclass
class Transpose(Primitive):
    name = "transpose"
    variables = ("data",)

    data: Tensor
    perm: Axes | None
    conjugate: bool

    def run(self, out: Any = None) -> Any:
        return skatter.transpose(self.data, self.perm, conjugate=self.conjugate, out=out)

    def axes(self, rank: int) -> list[int]:
        if self.perm is None:
            return list(reversed(range(rank)))
        return [positive(axis, rank) for axis in self.perm]

    def fake(self) -> Optionals:
        return [self.data.new_empty([self.data.shape[axis] for axis in self.axes(self.data.ndim)])]

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        return {"data": stand_in(self.data)}

    def vjp(self, grads: Optionals, needs: Flags) -> Optionals:
        axes = self.axes(self.data.ndim)
        return replace(self, data=grads[0], perm=[axes.index(axis) for axis in range(len(axes))])()

    def jvp(self, tangents: Optionals) -> Optionals:
        return replace(self, data=tangents[0])()

    def vmap(self, size: int, batched: set[str]) -> Optionals:
        return replace(self, perm=[0, *(axis + 1 for axis in self.axes(self.data.ndim - 1))])()


@register
@dataclass
class Unique(Primitive):
    name = "unique"
    variables = ("data",)
    numbers = ("fill_value",)
    num_results = 5

    data: Tensor
    order: str
    axis: int | None
    return_index: bool
    return_inverse: bool
    return_counts: bool
    padded: bool
    fill_value: Number | None

    def run(self, out: Any = None) -> Any:
        return skatter.unique(**vars(self))

    def fake(self) -> Optionals:
        data, axis = self.data, self.axis
        items = data.numel() if axis is None else data.shape[axis]
        count = items if self.padded else torch.library.get_ctx().new_dynamic_size()
        shape = [count] if axis is None else list(data.shape)
        shape[axis or 0] = count
        others = [
            (self.return_index, [count]),
            (self.return_inverse, data.shape if axis is None else [items]),
            (self.return_counts, [count]),
            (self.padded, []),
        ]
        numbers = [data.new_empty(of, dtype=torch.int64) for wanted, of in others if wanted]
        return [data.new_empty(shape), *numbers]

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        return {"data": stand_in(self.data)}
