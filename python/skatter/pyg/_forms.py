"""The forms of message that skatter can aggregate without building them.

A form is a recipe for a tensor with a row for each edge. The functions that make one form from
another return None where the result is of no known form.

A form's inputs are private copies. It is evaluated later than PyG would have evaluated it, and its
backward pass later still, and by then the program may have changed the originals in place.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import skatter.torch as sk
from skatter.pyg._layer_call import LayerCall, current_call, saved_tensor_hooks
from skatter.torch._plan import tensor_of


class Form:
    """Subclasses say in `compute` how the tensor follows from the inputs."""

    def __init__(self, call: LayerCall, shape: Sequence[int], inputs: Sequence[Tensor]) -> None:
        self.call = call
        self.shape = tuple(shape)
        self.built: Tensor | None = None
        # A view is built from the form that it views, so that the two share their memory.
        self.base: Form | None = None
        self.inputs = inputs if torch.is_grad_enabled() else [x.detach() for x in inputs]

    def compute(self, *inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def is_pending(self) -> bool:
        """Whether the recipe still holds. A tensor that was built may have been changed since."""
        if self.built is not None or self.call is not current_call():
            return False
        return self.base is None or self.base.is_pending()

    def _without_later_hooks(self) -> contextlib.AbstractContextManager[object]:
        """Keeps the gather out of a checkpoint that began after it, which would not repeat it."""
        if saved_tensor_hooks() in (None, self.call.hooks):
            return contextlib.nullcontext()
        return torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda x: x)

    def value(self) -> Tensor:
        if self.built is None:
            # Autograd has to record what it would have when the form was made, whatever mode this
            # use is in. If gradients were off then, the inputs are detached.
            with torch.inference_mode(False), torch.enable_grad(), self._without_later_hooks():
                if self.base is None:
                    self.built = self.compute(*self.inputs)
                    self.call.count("gathered")
                else:
                    self.built = self.base.value().view(self.shape)
        return self.built


class Rows(Form):
    """The slices of a table along `axis` that a plan names, perhaps times weights.

    The weights have the shape [edges, heads], where a head is one of the equal parts of a flattened
    slice. There are several heads only if `axis` is 0.
    """

    def __init__(
        self,
        call: LayerCall,
        plan: sk.Plan,
        axis: int,
        table: Tensor,
        weights: Tensor | None = None,
    ) -> None:
        self.plan = plan
        self.axis = axis
        self.edges = len(tensor_of(plan))
        shape = list(table.shape)
        shape[axis] = self.edges
        super().__init__(call, shape, [table] if weights is None else [table, weights])

    def parts(self) -> tuple[Tensor, Tensor | None]:
        table, *weights = self.inputs
        return table, weights[0] if weights else None

    def compute(self, *inputs: Tensor) -> Tensor:
        table, *weights = inputs
        rows = sk.gather(table, self.plan, axis=self.axis)
        if not weights:
            return rows
        by_head = rows.view(*self.shape[: self.axis], *weights[0].shape, -1)
        return (by_head * weights[0].unsqueeze(-1)).view(self.shape)

    def _with(self, table: Tensor, weights: Tensor | None) -> Rows:
        return Rows(self.call, self.plan, self.axis, table, weights)

    def viewed(self, shape: Sequence[int]) -> Rows | None:
        if self.axis != 0 or not shape or shape[0] != self.edges:
            return None
        table, weights = self.parts()
        view = self._with(table.reshape(len(table), *shape[1:]), weights)
        view.base = self
        return view

    def scaled(self, number: float) -> Rows:
        table, weights = self.parts()
        if weights is None:
            return self._with(table * number, None)
        return self._with(table, weights * number)

    def heads_of(self, shape: Sequence[int]) -> int | None:
        """Returns the number of heads that a factor of this shape weighs, if it is a weight."""
        if len(shape) > len(self.shape):
            return None
        shape = (1,) * (len(self.shape) - len(shape)) + tuple(shape)
        if math.prod(shape) == shape[self.axis] and shape[self.axis] in (1, self.edges):
            return 1
        for rank in range(2, len(shape) + 1 if self.axis == 0 else 0):
            if shape == self.shape[:rank] + (1,) * (len(shape) - rank):
                return math.prod(shape[1:])
        return None

    def weighted(self, factor: Tensor) -> Rows | None:
        table, weights = self.parts()
        heads = self.heads_of(factor.shape)
        if heads is None or factor.is_complex() or factor.device != table.device:
            return None
        if weights is not None and heads != 1 and weights.shape[1] not in (1, heads):
            return None
        dtype = torch.result_type(table, factor)
        factor = factor.to(dtype, copy=weights is None).reshape(-1, heads).expand(self.edges, heads)
        if weights is not None:
            factor = weights * factor
        return self._with(table.to(dtype), factor)

    def times(self, other: Rows) -> Product | None:
        (a, a_weights), (b, b_weights) = self.parts(), other.parts()
        if a_weights is not None or b_weights is not None or a.device != b.device:
            return None
        if self.shape != other.shape or a.ndim < 2 or self.axis != 0 or other.axis != 0:
            return None
        dtype = torch.promote_types(a.dtype, b.dtype)
        return Product(self.call, self.shape, (self.plan, other.plan), (a.to(dtype), b.to(dtype)))

    def reduce(self, table: Tensor, weights: Tensor | None, **options: Any) -> Tensor:
        """Returns `segment_reduce` of these rows of a table that has the shape of their own."""
        options.update(rows=self.plan, axis=self.axis)
        if weights is None or weights.shape[1] == 1:
            flat = None if weights is None else weights.squeeze(1)
            return sk.segment_reduce(table, weights=flat, **options)
        by_head = table.reshape(len(table), weights.shape[1], -1)
        result = sk.segment_reduce(by_head, weights=weights, **options)
        return result.view(len(result), *self.shape[1:])


class Product(Form):
    """The elementwise product of the rows of two tables, whose sum is a dot product."""

    def __init__(
        self,
        call: LayerCall,
        shape: Sequence[int],
        plans: Sequence[sk.Plan],
        tables: Sequence[Tensor],
    ) -> None:
        self._plans = plans
        super().__init__(call, shape, tables)

    def compute(self, *inputs: Tensor) -> Tensor:
        a, b = map(sk.gather, inputs, self._plans)
        return a * b

    def sum_last_axis(self) -> Tensor:
        a, b = self.inputs
        self.call.count("dot")
        return sk.gather_dot(widened_by_autocast(a), widened_by_autocast(b), *self._plans)


def widened_by_autocast(x: Tensor) -> Tensor:
    """Autocast on CUDA runs `sum` and `exp` in float32, which decides the dtype of PyG's result."""
    return x.float() if x.is_cuda and x.itemsize == 2 and torch.is_autocast_enabled("cuda") else x
