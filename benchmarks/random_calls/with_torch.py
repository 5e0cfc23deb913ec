"""PyTorch's spellings of each case. A backward call is autograd's, on a graph that is kept."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.arrays import Array
from benchmarks.harness import Call, Spellings
from benchmarks.libraries.with_torch import as_tensor
from benchmarks.random_calls.inputs import Inputs

# Each function takes the inputs that have gradients.
Forwards = Iterator[tuple[str, Callable[..., Any]]]


class Tensors:
    """The index in the forms that PyTorch takes. Making them is not timed."""

    def __init__(self, x: Inputs) -> None:
        self.x, self.case, self.axis = x, x.case, x.case.axis
        self.index = as_tensor(x.index).long()
        self.elements = self.index
        if "elements" not in x.case.operation:
            self.elements = self.along(self.index).expand(x.shape(x.case.entries))
        self.tuples: tuple[Tensor, ...] = ()
        if "_nd" in x.case.operation:
            self.tuples = tuple(as_tensor(x.tuples).T.long().contiguous())

    def along(self, vector: Tensor) -> Tensor:
        return vector[:, None] if self.case.width > 1 and self.axis == 0 else vector

    def scatter(self) -> Forwards:
        case, axis, elements = self.case, self.axis, self.elements

        def method(name: str, *before: object, after: tuple[object, ...] = ()) -> Any:  # noqa: ANN401
            function = getattr(Tensor, name + "_" * case.in_place)
            return name, lambda table, data: function(table, *before, data, *after)

        if self.tuples:
            yield method("index_put", self.tuples, after=(case.reduce == "sum",))
            return
        by_elements, by_slices, after = {
            "assign": ("scatter", "index_copy", ()),
            "sum": ("scatter_add", "index_add", ()),
            "max": ("scatter_reduce", "index_reduce", ("amax",)),
            "mean": ("scatter_reduce", "index_reduce", ("mean",)),
        }[case.reduce]
        yield method(by_elements, axis, elements, after=after)
        if case.operation == "scatter":
            yield method(by_slices, axis, self.index, after=after)

    def gather(self) -> Forwards:
        if self.tuples:
            yield "index", lambda table: table[self.tuples]
            return
        yield "gather", lambda table: table.gather(self.axis, self.elements)
        if self.case.operation == "gather":
            yield "index_select", lambda table: table.index_select(self.axis, self.index)

    def gather_dot(self) -> Forwards:
        index, rows = self.index, as_tensor(self.x.rows)
        yield (
            "mul and sum",
            lambda a, b: (a.index_select(0, index) * b.index_select(0, rows)).sum(1),
        )

    def _maxima(self, terms: Tensor) -> Tensor:
        lowest = -math.inf if terms.is_floating_point() else 0  # No integer here is negative.
        start = terms.new_full(self.x.shape(self.case.slots), lowest)
        return start.scatter_reduce_(self.axis, self.elements, terms, "amax")

    def _sums(self, terms: Tensor, by_slices: bool = False) -> Tensor:
        zeros = terms.new_zeros(self.x.shape(self.case.slots))
        if by_slices:
            return zeros.index_add_(self.axis, self.index, terms)
        return zeros.scatter_add_(self.axis, self.elements, terms)

    def segment_reduce(self) -> Forwards:
        case, axis, x = self.case, self.axis, self.x
        rows = as_tensor(x.rows) if case.rows else torch.arange(case.entries)
        offsets = as_tensor(x.offsets).to(rows.dtype) if case.offsets else None
        places = self.along(torch.arange(case.entries))

        def terms(data: Tensor, weights: Tensor | None = None) -> Tensor:
            data = data.index_select(axis, rows) if case.rows else data
            return data if weights is None else data * self.along(weights)

        def divided(sums: Tensor) -> Tensor:
            if case.reduce != "mean":
                return sums
            counts = (
                self.index.bincount(minlength=case.slots) if offsets is None else offsets.diff()
            )
            return sums / self.along(counts.clamp_(min=1))

        def with_arg(*inputs: Tensor) -> tuple[Tensor, Tensor]:
            best = self._maxima(values := terms(*inputs))
            ties = places.where(values == best.index_select(axis, self.index), case.entries)
            first = torch.full(best.shape, case.entries)
            return best, first.scatter_reduce_(axis, self.elements, ties, "amin")

        def bag(data: Tensor, weights: Tensor | None = None) -> Tensor:
            out = functional.embedding_bag(
                rows,
                data.view(len(data), -1),
                offsets,
                mode="max" if case.reduce == "max" else "sum",
                per_sample_weights=weights,
                include_last_offset=True,
            )
            return divided(out.view(x.shape(case.slots)))

        if case.return_arg:
            yield "scatter_reduce twice", with_arg
            return
        if case.reduce == "max":
            yield "scatter_reduce", lambda *inputs: self._maxima(terms(*inputs))
        else:
            yield "scatter_add", lambda *inputs: divided(self._sums(terms(*inputs)))
            yield "index_add", lambda *inputs: divided(self._sums(terms(*inputs), by_slices=True))
        if offsets is not None and axis == 0 and "float" in case.dtype:
            reduce = partial(torch.segment_reduce, reduce=case.reduce, offsets=offsets, unsafe=True)
            yield "segment_reduce", lambda *inputs: reduce(terms(*inputs))
            if not (case.weights and case.reduce == "max"):
                yield "embedding_bag", bag

    def _softmax(self, data: Tensor) -> Tensor:
        """As PyTorch Geometric has it."""
        powers = (data - self._maxima(data.detach()).index_select(self.axis, self.index)).exp()
        return powers / self._sums(powers).index_select(self.axis, self.index)

    def segment_softmax(self) -> Forwards:
        yield "softmax by scatter", self._softmax

    def sparse_softmax(self) -> Forwards:
        case = self.case
        rows, columns = as_tensor(self.x.coordinates).T.long().contiguous()

        def in_sorted_order(values: Tensor) -> Tensor:
            order = columns.add(rows, alpha=case.entries).argsort()
            return self._softmax(values).index_select(0, order)

        yield "softmax by scatter", self._softmax if case.order == "sorted" else in_sorted_order


def _differentiable(x: Inputs) -> list[Array]:
    operation = x.case.operation
    if operation == "gather_dot":
        return [x.table, x.other_table]
    if operation.startswith("gather"):
        return [x.table]
    if operation.startswith("scatter"):
        return [x.table, x.data]
    return [x.data, x.weights] if x.case.weights else [x.data]


def _backward(x: Inputs, out: Tensor, inputs: list[Tensor]) -> Call:
    call = partial(torch.autograd.grad, out, inputs, as_tensor(x.grad), retain_graph=True)
    if x.case.operation.startswith("scatter") and x.case.reduce == "sum":
        # Autograd hands `grad` itself on as the target's gradient, and skatter returns a copy.
        return lambda: ((both := call())[0].clone(), both[1])
    return call


def spellings(x: Inputs) -> Spellings:
    case = x.case
    if case.operation == "unique":
        keys, dim = as_tensor(x.keys), 0 if case.width > 1 else None
        yield "unique", lambda: torch.unique(keys, return_inverse=case.inverse, dim=dim)
        return
    if case.operation == "transpose":
        permuted = as_tensor(x.permuted[0]).permute(x.permuted[1])
        yield "contiguous", permuted.contiguous
        return
    inputs = [as_tensor(array).requires_grad_(case.backward) for array in _differentiable(x)]
    method = case.operation.removesuffix("_elements").removesuffix("_nd")
    for name, forward in getattr(Tensors(x), method)():
        call = (
            _backward(x, forward(*inputs), inputs) if case.backward else partial(forward, *inputs)
        )
        yield name, call if name in ("segment_reduce", "embedding_bag") else x.paying_for_ids(call)
