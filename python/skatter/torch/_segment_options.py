"""The forms of segment_reduce that have more arguments: a correction, or a wider result.

They are operators of their own, so that the usual call carries none of those arguments.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor

from skatter.torch._convert import as_tensor, as_values
from skatter.torch._operation import (
    add,
    check_dtype,
    differ,
    positive,
    register_with_gradient,
    stand_in,
)
from skatter.torch._primitive import Flags, Optionals, register, replace
from skatter.torch._segments import SegmentReduce


def _arguments(call: SegmentReduce) -> dict[str, Any]:
    """Returns those that every form has."""
    return {name: getattr(call, name) for name in _SHARED}


@dataclass
class CorrectedReduce(SegmentReduce):
    name = "segment_reduce_corrected"

    correction: float = 0.0

    def _invoke(self, function: Any, *values: Tensor, **keywords: Any) -> Any:
        return super()._invoke(function, *values, correction=self.correction, **keywords)


@dataclass
class WideReduce(SegmentReduce):
    """A float32 sum or mean. Its rules are those of the same call on the data as float32."""

    name = "segment_reduce_wide"
    variables = ("data", "weights", "scale", "bias")

    scale: Tensor | None = None
    bias: Tensor | None = None

    def _invoke(self, function: Any, *values: Tensor, **keywords: Any) -> Any:
        return super()._invoke(
            function, *values, dtype="float32", scale=self.scale, bias=self.bias, **keywords
        )

    def result_dtype(self) -> torch.dtype:
        return torch.float32

    def weight_dtypes(self) -> list[torch.dtype]:
        return super().weight_dtypes() if self.data.is_floating_point() else [torch.float32]

    def check_shapes(self) -> None:
        super().check_shapes()
        shape = (self.data.shape[self.axis],)
        for name, x in (("scale", self.scale), ("bias", self.bias)):
            if x is not None:
                check_dtype(name, x, torch.float32)
                if differ(x.shape, shape):
                    raise ValueError(f"{name} has shape {tuple(x.shape)}, but must have {shape}")

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        return {"num_segments": results[0].shape[self.axis]}

    def _per_slice(self, x: Tensor, rank: int) -> Tensor:
        """Lines a scale or a bias up with data of this rank. Either may have a batch before it."""
        after = rank - 1 - positive(self.axis, rank)
        return x.reshape(*x.shape[:-1], *[1] * (rank - 1 - after), x.shape[-1], *[1] * after)

    def on_float32(self, has_batch: bool = False, table: Tensor | None = None) -> SegmentReduce:
        """Returns the same call on the values that the data stands for, or else on `table`."""
        if table is None:
            table, rank = self.data.float(), self.data.ndim - has_batch
            if self.scale is not None:
                table = table * self._per_slice(self.scale, rank)
            if not self.data.is_floating_point():
                table = table + (0.0 if self.bias is None else self._per_slice(self.bias, rank))
        weights = None if self.weights is None else self.weights.float()
        return replace(SegmentReduce(**_arguments(self)), data=table, weights=weights)

    def gradients(self, grad: Tensor, needs: Flags) -> Optionals:
        data, weights, scale, bias = needs
        # Only the weights' gradient reads the table.
        table = None if weights else stand_in(grad.new_empty(()).expand(self.data.shape))
        by_table, by_weights = self.on_float32(table=table).gradients(
            grad, (data or scale or bias, weights)
        )

        def by_slice(x: Tensor) -> Tensor:
            return x.movedim(self.axis, 0).unsqueeze(-1).flatten(1).sum(1)

        return [
            by_table.to(self.data.dtype) if data else None,
            None if self.weights is None or not weights else by_weights.to(self.weights.dtype),
            by_slice(by_table * self.data) if scale else None,
            by_slice(by_table) if bias else None,
        ]

    def push(self, tangents: Optionals) -> Tensor:
        table, weights, scale, bias = (None if x is None else x.float() for x in tangents)
        rank = self.data.ndim
        if scale is not None:
            table = add(table, self.data * self._per_slice(scale, rank))
        if bias is not None:
            table = add(table, self._per_slice(bias, rank).expand(self.data.shape))
        return self.on_float32().push([table, weights])

    def vmap(self, size: int, batched: set[str]) -> Optionals:
        table = {"data"} if batched & {"data", "scale", "bias"} else set()
        return self.on_float32("data" in batched).vmap(size, batched - {"scale", "bias"} | table)


def with_options(
    call: SegmentReduce, correction: Any = 0, dtype: Any = None, scale: Any = None, bias: Any = None
) -> SegmentReduce:
    """Returns the form of the call that takes these arguments."""
    if isinstance(correction, (str, complex)) or correction is None:
        raise TypeError(f"correction must be a real number, not {correction!r}")
    data = call.data if isinstance(call.data, Tensor) else as_tensor(call.data, "data", None)
    if dtype is None or dtype == data.dtype:
        if scale is not None or bias is not None:
            raise TypeError("scale and bias need int8 or uint8 data, and dtype=torch.float32")
        if correction == 0:
            return call
        return CorrectedReduce(**_arguments(call), correction=float(correction))
    if dtype != torch.float32:
        raise TypeError(
            f"dtype is {dtype!r}, but must be torch.float32 or {data.dtype}, as data is"
        )
    if correction != 0:
        raise ValueError("correction goes only with var and std, and dtype with sum and mean")

    like = data.new_empty((), dtype=dtype)
    call.weights, scale, bias = (
        x if x is None or isinstance(x, Tensor) else as_values(x, name, like)
        for name, x in (("weights", call.weights), ("scale", scale), ("bias", bias))
    )
    return WideReduce(**_arguments(call), scale=scale, bias=bias)


_SHARED = tuple(field.name for field in fields(SegmentReduce))
register_with_gradient(CorrectedReduce)
register(WideReduce)
