"""The primitives of the two softmaxes.

Their gradients are computed from their output. So in the call that their rules are asked of, `data`
is that output, and what stands for their Hessian is a derivative by it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

import skatter
from skatter.torch._convert import Check, as_int64
from skatter.torch._indexing import Gather
from skatter.torch._operation import (
    Joined,
    Operation,
    differ,
    holds,
    join,
    positive,
    register_with_gradient,
    with_batch,
    zeros_like,
)
from skatter.torch._plan import native
from skatter.torch._primitive import Flags, Optionals, Shape, replace
from skatter.torch._segments import Segmented


class _Softmax(Operation):
    """The rules, for an output that is in the order of the input."""

    variables = ("data",)

    data: Tensor
    log: bool

    def kept(self, results: Optionals, needs: Flags | None) -> dict[str, Any]:
        return {"data": results[0]}

    def _total(self, values: Tensor) -> Tensor:
        """Gives each entry the sum of its group, which the log form's gradient takes off it."""
        at_zero = replace(self, data=zeros_like(self.data), log=True)
        return values - at_zero.first_gradient(values)

    def push(self, tangents: Optionals) -> Tensor:
        if not self.log:
            return self.first_gradient(tangents[0])
        shares = self.data.exp()
        # The shares of a group come to 1, but to 0 where it is all -inf or is no group.
        return torch.where(
            self._total(shares) > 0.5, tangents[0] - self._total(shares * tangents[0]), 0
        )

    def hessian(self, grad: Tensor, tangents: Optionals) -> Optionals:
        output, (tangent,) = self.data, tangents
        if self.log:
            return [-output.exp() * tangent * self._total(grad)]
        return [
            tangent * (grad - self._total(grad * output)) - output * self._total(grad * tangent)
        ]

    def hessian_transposed(self, grad: Tensor, cotangents: Optionals) -> Optionals:
        output, (cotangent,) = self.data, cotangents
        if self.log:
            return [-output.exp() * cotangent * self._total(grad)]
        return [
            cotangent * (grad - self._total(grad * output)) - grad * self._total(cotangent * output)
        ]


@dataclass
class SegmentSoftmax(Segmented, _Softmax):
    name = "segment_softmax"

    log: bool = False

    def run(self, out: Any = None) -> Any:
        return self._invoke(skatter.segment_softmax, self.data, out=out)

    def can_defer(self) -> bool:
        # Unlike a reduction's, the result does not tell how many segments were inferred.
        return self.known_count() is not None

    def run_backward(self, grad: Tensor, needs: Flags) -> Any:
        return self._invoke(skatter.segment_softmax_backward, grad, self.data, out=None)

    def _invoke(self, function: Any, *values: Tensor, out: Any) -> Any:
        return function(
            *values,
            native(self.ids),
            offsets=self.offsets,
            num_segments=self.num_segments,
            axis=self.axis,
            log=self.log,
            wrap_negative=self.wrap_negative,
            out_of_range=self.out_of_range,
            check=self.check,
            ids_sorted=self.ids_sorted,
            out=out,
        )

    def lower(self, size: int, batched: set[str]) -> tuple[SegmentSoftmax, Joined | None]:
        data = with_batch(self.data, size, "data" in batched)
        axis = positive(self.axis, data.ndim - 1)
        if not batched & {"ids", "offsets"}:
            return replace(self, data=data, axis=axis + 1), None
        entries, count = data.shape[axis + 1], self.count()
        grouping = self.regrouped(self.joined_ids(size, count, entries), size * count)
        return replace(self, data=join(data, axis), axis=axis, **grouping), Joined(
            (axis,), entries, entries
        )


@dataclass
class SparseSoftmax(_Softmax):
    name = "sparse_softmax"
    num_results = 2
    indices = ("coordinates",)

    data: Tensor
    coordinates: Tensor
    shape: Shape | None = None
    order: str = "sorted"
    log: bool = False
    return_permutation: bool = False
    check: Check = True

    def _keywords(self, out: Any) -> dict[str, Any]:
        return {
            "order": self.order,
            "log": self.log,
            "return_permutation": self.return_permutation,
            "check": self.check,
            "out": out,
        }

    def run(self, out: Any = None) -> Any:
        return skatter.sparse_softmax(
            self.coordinates, self.data, self.shape, **self._keywords(out)
        )

    def run_backward(self, grad: Tensor, needs: Flags) -> Any:
        arguments = (grad, self.data, self.coordinates, self.shape)
        return skatter.sparse_softmax_backward(*arguments, **self._keywords(None))

    def check_shapes(self) -> None:
        indices, values = tuple(self.coordinates.shape), tuple(self.data.shape)
        if len(indices) != 2 or differ(values[:1], indices[:1]):
            raise ValueError(
                f"indices and values have shapes {indices} and {values}, but must have shapes "
                "(nnz, rank) and (nnz, ...)"
            )

    def miniature(self) -> SparseSoftmax:
        call = super().miniature()
        return replace(
            call,
            coordinates=np.repeat(call.coordinates, int(self.coordinates.shape[1]), 1),
            shape=None if self.shape is None else [-1 if holds(n < 0) else 1 for n in self.shape],
        )

    def fake(self) -> Optionals:
        result = self.data.new_empty(self.data.shape)
        if not self.return_permutation:
            return [result]
        return [result, result.new_empty(result.shape[:1], dtype=torch.int64)]

    def _presorted(self) -> tuple[SparseSoftmax, Gather]:
        """The same call for entries that were sorted beforehand, and the gather that sorts them."""
        _, order = replace(self, data=zeros_like(self.data), return_permutation=True)()
        sort = Gather("", self.coordinates, order, check=self.check)
        return replace(self, coordinates=sort()[0], order="input"), replace(sort, table=self.data)

    def push(self, tangents: Optionals) -> Tensor:
        if self.order == "input":
            return super().push(tangents)
        call, sort = self._presorted()
        return call.push([sort.push(tangents)])

    def hessian(self, grad: Tensor, tangents: Optionals) -> Optionals:
        if self.order == "input":
            return super().hessian(grad, tangents)
        call, sort = self._presorted()
        return sort.gradients(call.hessian(grad, tangents)[0], (True,))

    def hessian_transposed(self, grad: Tensor, cotangents: Optionals) -> Optionals:
        if self.order == "input":
            return super().hessian_transposed(grad, cotangents)
        call, sort = self._presorted()
        return call.hessian_transposed(grad, [sort.push(cotangents)])

    def lower(self, size: int, batched: set[str]) -> tuple[SparseSoftmax, Joined]:
        # The example's number becomes the first coordinate.
        indices = with_batch(as_int64(self.coordinates), size, "coordinates" in batched)
        entries = indices.shape[1]
        numbers = torch.arange(size, device=indices.device)
        indices = torch.cat([numbers.view(size, 1, 1).expand(size, entries, 1), indices], 2)
        call = replace(
            self,
            data=join(with_batch(self.data, size, "data" in batched), 0),
            coordinates=join(indices, 0),
            shape=None if self.shape is None else [size, *self.shape],
        )
        return call, Joined((0,), entries, entries)


register_with_gradient(SegmentSoftmax)
register_with_gradient(SparseSoftmax)
