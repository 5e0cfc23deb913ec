"""The primitive of segment_reduce, and the grouping that it shares with segment_softmax."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

import skatter
from skatter.torch._convert import Check, as_int64, resolved
from skatter.torch._indexing import EXTREMA, LINEAR, PRODUCTS, Gather
from skatter.torch._operation import (
    Joined,
    Operation,
    add,
    check_dtype,
    differ,
    holds,
    join,
    positive,
    register_with_gradient,
    share_of,
    stand_in,
    with_batch,
    zeros_like,
)
from skatter.torch._plan import Plan, native, tensor_of
from skatter.torch._primitive import Flags, Index, Number, Optionals, Size, replace
from skatter.torch._products import Dual, products_of_others

DISPERSIONS = ("var", "std")


@dataclass
class Segmented(Operation):
    indices: ClassVar[tuple[str, ...]] = ("ids", "offsets")
    numbers: ClassVar[tuple[str, ...]] = ("num_segments",)

    data: Tensor
    ids: Index | None = None
    offsets: Tensor | None = None
    num_segments: Size | None = None
    axis: int = 0
    wrap_negative: bool = False
    out_of_range: str = "error"
    check: Check = True
    ids_sorted: bool = False

    def entries(self) -> int:
        return self.data.shape[positive(self.axis, self.data.ndim)]

    def known_count(self) -> int | None:
        """Returns the number of segments, unless it depends on the ids' values."""
        if self.offsets is not None:
            return self.offsets.shape[-1] - 1
        return self.ids._num_segments if isinstance(self.ids, Plan) else self.num_segments

    def count(self) -> int:
        if (known := self.known_count()) is not None:
            return known
        if self.ids is None or self.wrap_negative or self.out_of_range == "clamp":
            raise ValueError("num_segments is needed with wrap_negative or out_of_range='clamp'")
        ids = as_int64(tensor_of(self.ids))
        return torch.sym_max(ids.max().item() + 1, 0) if ids.numel() > 0 else 0

    def check_shapes(self) -> None:
        entries = self.entries()
        if (self.ids is None) == (self.offsets is None):
            raise ValueError("exactly one of ids and offsets must be given")
        if self.offsets is None:
            if differ(shape := tuple(tensor_of(self.ids).shape), [entries]):
                raise ValueError(f"ids has shape {shape}, but there are {entries} entries")
        elif self.offsets.ndim != 1 or holds(self.offsets.shape[0] == 0):
            raise ValueError(
                f"offsets has shape {tuple(self.offsets.shape)}, but needs one axis, with one "
                "value more than there are segments"
            )
        if (given := self.num_segments) is not None:
            if holds(given < 0):
                raise ValueError(f"num_segments is {given}, but must not be negative")
            if holds(given != (count := self.known_count())):
                raise ValueError(f"num_segments is {given}, but there are {count} segments")

    def miniature(self) -> Any:
        call: Any = super().miniature()
        if self.offsets is not None:
            call.offsets = np.repeat(call.offsets, 2)
        if self.num_segments is not None:
            call.num_segments = 1
        return call

    def numbered(self, size: int, extent: int, index: Index) -> Tensor:
        """Checks each example's index against `extent`, and numbers all their slices in one run.

        `index` has a row for each example, or is shared by them. A dropped entry gets -1.
        """
        values = as_int64(tensor_of(index))
        # A gather applies the index options, and a broadcast table costs nothing however long.
        table = torch.ones((), dtype=torch.bool, device=values.device).expand(size, extent)
        options = (self.wrap_negative, self.out_of_range, self.check)
        if isinstance(index, Plan):
            (kept,) = Gather("", table, index, 1, 0, *options)()
        else:
            (kept,) = Gather("", table, values, 1, values.ndim - 1, *options)()
            values = resolved(values, extent, self.wrap_negative, self.out_of_range)
        starts = torch.arange(size, device=values.device)[:, None] * extent
        return torch.where(kept, starts + values, -1).flatten()

    def joined_ids(self, size: int, count: int, entries: int) -> Tensor:
        """Returns each entry's segment among those of all examples, or -1."""
        if self.offsets is None:
            return self.numbered(size, count, self.ids)
        # What lies between two examples becomes one more segment, which gets no number.
        device = self.offsets.device
        places = torch.arange(size * (entries + 1), device=device).view(size, entries + 1)
        places = places - torch.arange(size, device=device)[:, None]
        offsets = Gather("", places, self.offsets, 1, self.offsets.ndim - 1, check=self.check)()[0]
        if holds(size == 0):
            return places.new_empty(0)
        numbers = torch.arange(1, size * count + 1, dtype=torch.float64, device=device)
        numbers = torch.nn.functional.pad(numbers.view(size, count), (0, 1)).flatten()[:-1]
        data = numbers.new_empty(size * entries)
        total = SegmentReduce(data, None, offsets.flatten(), check=self.check)
        return total.first_gradient(numbers).long() - 1

    def regrouped(self, ids: Tensor, count: int) -> dict[str, Any]:
        return {
            "ids": ids,
            "offsets": None,
            "num_segments": count,
            "wrap_negative": False,
            "out_of_range": "drop",
            "ids_sorted": False,
        }


@dataclass
class SegmentReduce(Segmented):
    name = "segment_reduce"
    variables: ClassVar[tuple[str, ...]] = ("data", "weights")
    indices = ("ids", "offsets", "rows")
    numbers = ("num_segments", "empty_value")
    num_results = 2

    reduce: str = "sum"
    rows: Index | None = None
    weights: Tensor | None = None
    empty_value: Number | None = None
    return_arg: bool = False
    rule: str = "exact"

    def run(self, out: Any = None) -> Any:
        if self.rule not in ("exact", "first"):
            raise ValueError(f"rule must be 'exact' or 'first', not {self.rule!r}")
        return self._invoke(skatter.segment_reduce, self.data, out=out)

    def run_backward(self, grad: Tensor, needs: Flags) -> Any:
        function = skatter.segment_reduce_backward
        return self._invoke(function, grad, self.data, rule=self.rule, needs=needs)

    def _invoke(self, function: Any, *values: Tensor, **keywords: Any) -> Any:
        return function(
            *values,
            native(self.ids),
            offsets=self.offsets,
            reduce=self.reduce,
            num_segments=self.num_segments,
            axis=self.axis,
            rows=native(self.rows),
            weights=self.weights,
            empty_value=self.empty_value,
            return_arg=self.return_arg,
            wrap_negative=self.wrap_negative,
            out_of_range=self.out_of_range,
            check=self.check,
            ids_sorted=self.ids_sorted,
            **keywords,
        )

    def weight_dtypes(self) -> list[torch.dtype]:
        dtype = self.data.dtype
        return [dtype, torch.float32] if dtype.is_floating_point and dtype.itemsize < 4 else [dtype]

    def entries(self) -> int:
        return super().entries() if self.rows is None else tensor_of(self.rows).shape[-1]

    def check_shapes(self) -> None:
        data, rows, weights, extent = self.data, self.rows, self.weights, super().entries()
        if rows is not None and tensor_of(rows).ndim != 1:
            raise ValueError(f"rows has shape {tuple(tensor_of(rows).shape)}, but needs one axis")
        if isinstance(rows, Plan) and holds(rows._num_segments != extent):
            raise ValueError(
                f"rows is a plan for {rows._num_segments} segments, but there are {extent} slices "
                "along the axis"
            )
        super().check_shapes()
        if weights is None:
            return
        check_dtype("weights", weights, *self.weight_dtypes())
        shape = [self.entries()]
        if weights.ndim > 1 and positive(self.axis, data.ndim) == 0:
            shape += data.shape[1:2]
        if differ(weights.shape, shape):
            raise ValueError(
                f"weights has shape {tuple(weights.shape)}, but must have shape {tuple(shape)}"
            )

    def miniature(self) -> Any:
        call: Any = super().miniature()
        call.empty_value = None  # It may be symbolic, and was checked when it was converted.
        return call

    def result_shape(self, grad: Tensor | None = None) -> list[int]:
        shape, count = list(self.data.shape), self.known_count()
        if count is None and grad is not None:
            count = grad.shape[self.axis] if grad.ndim == len(shape) else 0
        elif count is None:
            count = torch.library.get_ctx().new_dynamic_size()
        shape[self.axis] = count
        return shape

    def fake(self) -> Optionals:
        (result,) = super().fake()
        return [result, torch.empty_like(result, dtype=torch.int64) if self.return_arg else None]

    def is_linear(self) -> bool:
        return self.reduce in LINEAR and self.weights is None

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        # Looking for the largest id again would make the host wait for a GPU.
        changes = {"num_segments": results[0].shape[self.axis]}
        if self.reduce in LINEAR and needs is not None and not needs[1]:
            changes["data"] = stand_in(self.data)
        return changes

    def gradients(self, grad: Tensor, needs: Flags) -> Optionals:
        if not grad.is_complex() or self.reduce not in PRODUCTS or self.weights is not None:
            return super().gradients(grad, needs)
        terms = _Terms(self, grad.shape[self.axis])
        others = terms.products_of_others(None).values.conj().to(grad.dtype)
        return [terms.by_row(terms.spread(grad) * others), None]

    # The rules for the linear reductions stay fused. The others spell out their terms.

    def push(self, tangents: Optionals) -> Tensor:
        of_data, of_weights = tangents
        if self.reduce not in LINEAR:
            terms = _Terms(self, self.count())
            shares = terms.gradient(terms.ones()).conj()
            return terms.total(share_of(shares, terms.tangent(*tangents))).to(self.data.dtype)
        call = replace(self, empty_value=None)
        return add(
            None if of_data is None else replace(call, data=of_data)()[0],
            None if of_weights is None else replace(call, weights=of_weights)()[0],
        )

    def hessian(self, grad: Tensor, tangents: Optionals) -> Optionals:
        of_data, of_weights = tangents
        if self.reduce in (*LINEAR, *EXTREMA) and self.weights is None:
            return [None, None]
        if self.reduce not in LINEAR:
            return _Terms(self, grad.shape[self.axis]).hessian(grad, *tangents)
        by_weights = by_data = None
        if of_weights is not None:
            by_weights = replace(self, weights=of_weights).first_gradient(grad)
        if of_data is not None:
            by_data = replace(self, data=of_data).gradients(grad, (False, True))[1]
        return [by_weights, by_data]

    def lower(self, size: int, batched: set[str]) -> tuple[SegmentReduce, Joined | None]:
        data = with_batch(self.data, size, "data" in batched)
        axis = positive(self.axis, data.ndim - 1)
        has_heads = self.weights is not None and self.weights.ndim > 1
        if not has_heads and not batched & {"ids", "offsets", "rows"}:
            return replace(self, data=data, axis=axis + 1), None

        extent, count = data.shape[axis + 1], self.count()
        entries = extent if self.rows is None else tensor_of(self.rows).shape[-1]
        ids = self.joined_ids(size, count, entries)
        call = replace(self, data=join(data, axis), axis=axis, **self.regrouped(ids, size * count))
        if self.rows is not None:
            call.rows = self.numbered(size, extent, self.rows)
        if self.weights is not None:
            call.weights = join(with_batch(self.weights, size, "weights" in batched), 0)
        return call, Joined((axis, 0), count, entries)


class _Terms:
    """A reduction as `call`, which has neither rows nor weights, of each entry's term."""

    def __init__(self, of: SegmentReduce, count: int) -> None:
        self._of = of
        self._count = count
        self._axis = positive(of.axis, of.data.ndim)
        # That of the kernels' terms.
        self._dtype = torch.promote_types(of.data.dtype, torch.float32)
        self._slices = self._slices_of(of.data)
        self._weights: Tensor = self._align(of.weights)

        ids = of.joined_ids(1, count, self._slices.shape[self._axis])
        if of.rows is not None:
            rows = of.numbered(1, of.data.shape[self._axis], of.rows)
            ids = torch.where(rows < 0, -1, ids)
        self._grouping: dict[str, Any] = of.regrouped(ids, count)
        self._grouping |= {"axis": self._axis, "check": of.check}
        terms = self._slices if self._weights is None else self._slices * self._weights
        plain = {"rows": None, "weights": None, "empty_value": None, "return_arg": False}
        self.call = replace(of, data=terms, **plain, **self._grouping)

    def total(self, per_entry: Tensor) -> Tensor:
        return SegmentReduce(per_entry, **self._grouping)()[0]

    def _selection(self, data: Tensor) -> Gather:
        of = self._of
        options = (of.wrap_negative, of.out_of_range, of.check)
        return Gather("", data.to(self._dtype), of.rows, self._axis, 0, *options)

    def _select(self, data: Tensor | None) -> Tensor | None:
        return None if data is None else self._slices_of(data)

    def _slices_of(self, data: Tensor) -> Tensor:
        return data.to(self._dtype) if self._of.rows is None else self._selection(data)()[0]

    def _align(self, weights: Tensor | None) -> Tensor | None:
        if weights is None:
            return None
        after = self._slices.ndim - self._axis - weights.ndim
        return weights.to(self._dtype).reshape(*weights.shape, *[1] * after)

    def ones(self) -> Tensor:
        shape = list(self._slices.shape)
        shape[self._axis] = self._count
        return torch.ones((), dtype=self._dtype, device=self._slices.device).expand(shape)

    def gradient(self, grad: Tensor) -> Tensor:
        return self.call.first_gradient(grad.to(self._dtype))

    def tangent(self, of_data: Tensor | None, of_weights: Tensor | None) -> Tensor:
        if self._weights is None:
            return self._select(of_data)
        by_data = _times(self._select(of_data), self._weights)
        return add(by_data, _times(self._align(of_weights), self._slices))

    def spread(self, per_segment: Tensor) -> Tensor:
        """Gives each entry its segment's slice."""
        call = self.call
        return Gather("", per_segment, call.ids, self._axis, 0, False, "drop", call.check)()[0]

    def by_row(self, per_entry: Tensor) -> Tensor:
        """Adds up what belongs to the entries that read each slice of the data."""
        if self._of.rows is None:
            return per_entry
        return self._selection(zeros_like(self._of.data)).first_gradient(per_entry)

    def products_of_others(self, tangent: Tensor | None) -> Dual:
        terms = Dual(self.call.data, zeros_like(self.call.data) if tangent is None else tangent)
        others = products_of_others(terms.map(lambda x: x.movedim(self._axis, 0)), self.call.ids)
        return others.map(lambda x: x.movedim(0, self._axis))

    def _change_of_dispersion(self, grad: Tensor, gradient: Tensor, tangent: Tensor) -> Tensor:
        # The gradient of a variance is linear in the terms.
        variance = replace(self.call, data=tangent, reduce="var")
        grad = grad.to(self._dtype)
        if self._of.reduce == "var":
            return variance.first_gradient(grad)
        (deviation, _), zero = self.call(), grad.new_zeros(())
        inverse = torch.where(deviation == 0, zero, 1 / torch.where(deviation == 0, 1, deviation))
        growth = self.total(self.gradient(self.ones()) * tangent) * inverse
        return variance.first_gradient(grad * inverse / 2) - gradient * self.spread(growth)

    def hessian(self, grad: Tensor, of_data: Tensor | None, of_weights: Tensor | None) -> Optionals:
        of, gradient, change = self._of, self.gradient(grad), None
        if of.reduce == "logsumexp":
            tangent = self.tangent(of_data, of_weights)
            mean = self.total(share_of(self.gradient(self.ones()), tangent))
            change = share_of(gradient, tangent - self.spread(mean))
        elif of.reduce in DISPERSIONS:
            change = self._change_of_dispersion(grad, gradient, self.tangent(of_data, of_weights))
        elif of.reduce in PRODUCTS:
            others = self.products_of_others(self.tangent(of_data, of_weights))
            change = (self.spread(grad) * others.tangents).to(self._dtype)

        data, weights = change, None
        if of.weights is not None:
            data = add(_times(change, self._weights), _times(self._align(of_weights), gradient))
            weights = add(_times(change, self._slices), _times(self._select(of_data), gradient))
        if of.weights is not None and weights is not None:
            weights = weights.sum_to_size(self._weights.shape).reshape(of.weights.shape)
            weights = weights.to(of.weights.dtype)
        return [None if data is None else self.by_row(data).to(of.data.dtype), weights]


def _times(a: Tensor | None, b: Tensor) -> Tensor | None:
    return None if a is None else a * b


register_with_gradient(SegmentReduce)
