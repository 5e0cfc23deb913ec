"""The operations in PyTorch's own operators, for graphs that have to run without skatter.

torch.jit.trace and both ONNX exporters record these. They use only operators that ONNX has from
opset 18 on, and never branch on a size, so that the graph serves other sizes too.

Every index becomes one *slot* for each entry. With n slots to choose from, slot n is a spare that
takes the dropped entries, and an entry whose index is an error gets n + 1, which makes the graph
fail.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from skatter.torch._convert import as_int64, resolved
from skatter.torch._dense import Transpose
from skatter.torch._dot import GatherDot
from skatter.torch._indexing import EXTREMA, PRODUCTS, Gather, Indexing, Scatter
from skatter.torch._onnx import scatter_reduce
from skatter.torch._operation import positive
from skatter.torch._plan import Plan, tensor_of
from skatter.torch._primitive import Index, Optionals, Primitive, replace
from skatter.torch._segment_options import CorrectedReduce, WideReduce
from skatter.torch._segments import DISPERSIONS, Segmented, SegmentReduce
from skatter.torch._softmax import SegmentSoftmax, SparseSoftmax


def spelled_in_pytorch(call: Primitive) -> Optionals:
    """Returns the call's results. Unique has no such spelling, and stays skatter's operator."""
    spelling = _SPELLINGS.get(type(call))
    if spelling is None:
        return call()
    with warnings.catch_warnings():
        # The checks look at sizes, but record nothing that depends on them.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        call.validate()
    # Results are new and contiguous, so that the model may view them or change them in place.
    layout = torch.contiguous_format
    return [None if x is None else x.clone(memory_format=layout) for x in spelling(call)]


def _widened(x: Tensor) -> Tensor:
    """Converts to the type that skatter accumulates in, for which ONNX Runtime has kernels."""
    if x.is_floating_point() or x.is_complex():
        return x.to(torch.promote_types(x.dtype, torch.float32))
    return x.long()


def _along(x: Tensor, like: Tensor) -> Tensor:
    """Lines the first axes of `x` up with those of `like`."""
    return x[(..., *[None] * (like.ndim - x.ndim))]


def _count_to(n: Any, like: Tensor) -> Tensor:
    return torch.arange(n, device=like.device)


def _located(call: Any, index: Index, extent: Any) -> tuple[Tensor, Tensor]:
    """Returns an index after wrapping and clamping, and where it is then in range."""
    if isinstance(index, Plan):
        values = tensor_of(index)
    else:
        values = resolved(index, extent, call.wrap_negative, call.out_of_range)
    return values, (values >= 0) & (values < extent)


def _or_spare(call: Any, index: Index, slots: Tensor, inside: Tensor, count: Any) -> Tensor:
    drops = isinstance(index, Plan) or call.out_of_range == "drop"
    return torch.where(inside, slots, count if drops else count + 1)


def _slots(call: Segmented | GatherDot, index: Index, count: Any) -> Tensor:
    return _or_spare(call, index, *_located(call, index, count), count)


def _select(rows: Tensor, slots: Tensor) -> Tensor:
    """Gives each entry its slot's row. The spare has zeros."""
    return torch.cat([rows, rows.new_zeros([1, *rows.shape[1:]])]).index_select(0, slots)


class _Groups:
    """Reduces terms, which lie along their first axis, into `count` slots."""

    def __init__(self, slots: Tensor, count: Any) -> None:
        self.slots = slots
        self.count = count

    def _fold(self, terms: Tensor, reduce: str, identity: float) -> Tensor:
        start = terms.new_full([self.count + 1, *terms.shape[1:]], identity)
        index = _along(self.slots, terms).expand_as(terms)
        if reduce == "sum":
            return start.scatter_add(0, index, terms)[:-1]
        return scatter_reduce(start, 0, index, terms, reduce)[:-1]

    def sum(self, terms: Tensor) -> Tensor:
        return self._fold(terms, "sum", 0)

    def sizes(self, like: Tensor) -> Tensor:
        return _along(self.sum(torch.ones_like(self.slots)), like)

    def last(self) -> Tensor:
        """Returns each slot's last entry, or -1."""
        return self._fold(_count_to(self.slots.shape[0], self.slots), "amax", -1)

    def first_equal(self, terms: Tensor, best: Tensor) -> Tensor:
        """Returns the first entry that holds each slot's `best`, or the number of entries."""
        entries = terms.shape[0]
        holds = (terms == _select(best, self.slots)) | (terms != terms)
        places = torch.where(holds, _along(_count_to(entries, terms), terms), entries)
        return self._fold(places, "amin", 2**31 - 1).clamp(max=entries)

    def extremum(self, terms: Tensor, reduce: str, rule: str = "exact") -> Tensor:
        is_max = reduce.endswith("max")
        if not terms.is_floating_point():
            limits = torch.iinfo(terms.dtype)
            return self._fold(terms, *(("amax", limits.min) if is_max else ("amin", limits.max)))
        best = self._fold(terms, *(("amax", -math.inf) if is_max else ("amin", math.inf)))
        # Whether ONNX Runtime keeps a NaN depends on where it comes.
        best = torch.where(self.sum(terms.isnan().to(terms.dtype)) > 0, math.nan, best)
        if rule == "first":
            spare = terms.new_zeros([1, *terms.shape[1:]])
            return torch.cat([terms, spare]).gather(0, self.first_equal(terms, best))
        return best

    def shifted(self, terms: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the terms less their slot's shift, and the shifts: finite maxima, or 0."""
        shift = self._fold(terms.detach(), "amax", -math.inf)
        shift = torch.where(shift.abs() == math.inf, 0, shift)
        return terms - _select(shift, self.slots), shift

    def reduce(self, terms: Tensor, reduce: str, rule: str) -> Tensor:
        """What an empty slot gets is left open."""
        if reduce in EXTREMA:
            return self.extremum(terms, reduce, rule)
        if reduce in PRODUCTS:
            return self._fold(terms, "prod", 1)
        if reduce == "logsumexp":
            terms, shift = self.shifted(terms)
            total = self.sum(terms.exp())
            return torch.where(
                total == 0, -math.inf, torch.where(total == 0, 1, total).log() + shift
            )
        total = self.sum(terms)
        return _divided(total, self.sizes(terms).clamp(min=1)) if reduce == "mean" else total

    def dispersion(self, terms: Tensor, correction: float, takes_root: bool) -> Tensor:
        """What a slot with no more terms than the correction gets is left open."""
        # Equal terms become zeros, whose mean does not round.
        terms, sizes = self.shifted(terms)[0], self.sizes(terms).to(terms.dtype)
        terms = terms - _select(self.sum(terms) / sizes.clamp(min=1), self.slots)
        variance = self.sum(terms * terms) / torch.where(sizes > correction, sizes - correction, 1)
        if not takes_root:
            return variance
        return torch.where(variance == 0, 0, torch.where(variance == 0, 1, variance).sqrt())

    def softmax(self, scores: Tensor, log: bool) -> Tensor:
        terms, _ = self.shifted(_widened(scores))
        total = _select(self.sum(terms.exp()), self.slots)
        # The total is 0 for an entry in no group, and for a group of only -inf.
        is_void = total == 0
        terms = torch.where(is_void, 0, terms)
        total = torch.where(is_void, 1, torch.where(total == math.inf, math.nan, total))
        result = terms - total.log() if log else terms.exp() / total
        return torch.where(is_void, -math.inf if log else 0, result).to(scores.dtype)


def _divided(a: Tensor, b: Tensor) -> Tensor:
    if a.is_floating_point() or a.is_complex():
        return a / b.to(a.dtype)
    # The exporters truncate a quotient by way of float32, and floor one exactly.
    quotient = a.abs() // b.abs()
    return torch.where((a < 0) != (b < 0), -quotient, quotient)


def _flattened(call: Indexing) -> tuple[Tensor, Tensor, Sequence[int]]:
    """Returns the table as rows, each entry's slot among them, and the shape of the entries."""
    table, batch = call.table, call.batch_dims
    index: Any = call.index
    # The coordinates along the table's first axes, as tensors that broadcast against each other.
    # None stands for an axis that the entries simply run along.
    coordinates: list[Any]
    if call.form == "_nd":
        coordinates, extents = [None] * batch + list(index.unbind(-1)), table.shape[:batch]
        shape = [*extents, *index.shape[batch:-1]]
    elif call.form == "_elements":
        coordinates, extents, shape = [None] * table.ndim, index.shape, list(index.shape)
        coordinates[call.axis] = index
    else:
        axis = positive(call.axis, table.ndim)
        extents, shape = table.shape[:axis], [*table.shape[:axis], *tensor_of(index).shape[batch:]]
        if not isinstance(index, Plan):
            index = index[(*[slice(None)] * batch, *[None] * (axis - batch), ...)]
        coordinates = [None] * axis + [index]

    slots = torch.zeros(shape, dtype=torch.int64, device=table.device)
    inside = slots == 0
    for axis, coordinate in enumerate(coordinates):
        if coordinate is None:
            values = _count_to(extents[axis], table)[(..., *[None] * (len(shape) - axis - 1))]
        else:
            values, in_range = _located(call, coordinate, table.shape[axis])
            inside = inside & in_range
        slots = slots * table.shape[axis] + values

    count, rest = math.prod(table.shape[: len(coordinates)]), table.shape[len(coordinates) :]
    slots = _or_spare(call, index, slots, inside, count)
    return table.reshape([count, *rest]), slots.reshape(-1), [*shape, *rest]


def _gather(call: Gather) -> Optionals:
    rows, slots, shape = _flattened(call)
    drops = isinstance(call.index, Plan) or call.out_of_range == "drop"
    return [(_select(rows, slots) if drops else rows.index_select(0, slots)).reshape(shape)]


def _gather_dot(call: GatherDot) -> Optionals:
    n, m = call.a.shape[0], call.b.shape[0]
    a_slots, b_slots = _slots(call, call.a_index, n), _slots(call, call.b_index, m)
    # A dropped entry reads zeros from both tables, though a bad index stays an error.
    a = _select(_widened(call.a), torch.where(b_slots == m, a_slots.clamp(min=n), a_slots))
    b = _select(_widened(call.b), torch.where(a_slots == n, b_slots.clamp(min=m), b_slots))
    return [(a * b).sum(-1).to(call.a.dtype)]


def _scatter(call: Scatter) -> list[Tensor]:
    rows, slots, shape = _flattened(call)
    updates = call.updates.expand(shape).reshape([slots.shape[0], *rows.shape[1:]])
    groups, reduce = _Groups(slots, rows.shape[0]), call.reduce
    if reduce == "assign":
        last = groups.last()
        picks = torch.where(last < 0, _count_to(groups.count, rows), last + groups.count)
        result = torch.cat([rows, updates]).index_select(0, picks)
    elif reduce == "div":
        result = _divided(_widened(rows), groups.reduce(_widened(updates), "prod", call.rule))
    elif call.include_self:
        both = _Groups(torch.cat([_count_to(groups.count, rows), slots]), groups.count)
        updates = -_widened(updates) if reduce == "sub" else _widened(updates)
        result = both.reduce(torch.cat([_widened(rows), updates]), reduce, call.rule)
    else:
        result = groups.reduce(_widened(updates), reduce, call.rule)
        result = torch.where(groups.sizes(rows) > 0, result, _widened(rows))
    result = result.to(rows.dtype).reshape(call.table.shape)
    if (
        call.rule == "passthrough"
        and result.is_floating_point()
        and not torch.onnx.is_in_onnx_export()
    ):
        # A traced graph may be trained. This adds 0, with the gradient of a sum.
        (total,) = _scatter(replace(call, reduce="sum", include_self=True, rule="exact"))
        result = result.detach() + torch.where(total.isfinite(), total - total.detach(), 0)
    return [result]


def _segments(call: Segmented) -> _Groups:
    count = call.known_count()
    if call.offsets is not None:
        # An entry's segment is the number of offsets up to it, less one.
        entries, offsets = call.entries(), as_int64(call.offsets)
        is_bad = (offsets < 0) | (offsets < torch.cat([offsets[:1], offsets[:-1]]))
        starts = offsets.new_zeros([entries + 1]).scatter_add(
            0, torch.where(is_bad, entries + 1, offsets), torch.ones_like(offsets)
        )
        ids = starts.cumsum(0)[:-1] - 1
        return _Groups(torch.where(ids < 0, count, ids), count)
    if count is None:
        ids = as_int64(call.ids)
        count = torch.cat([ids, ids.new_full([1], -1)]).max() + 1
        if not torch.jit.is_tracing():
            count = count.item()
            torch.sym_constrain_range_for_size(count)
    return _Groups(_slots(call, call.ids, count), count)


def _segment_reduce(call: SegmentReduce) -> Optionals:
    groups, axis = _segments(call), positive(call.axis, call.data.ndim)
    terms = _widened(call.data).transpose(0, axis)
    if call.rows is not None:
        extent = terms.shape[0]
        rows = _slots(call, call.rows, extent)
        terms = _select(terms, rows)
        # A dropped row drops its entry, though a bad id stays an error.
        groups.slots = torch.where(
            rows == extent, groups.slots.clamp(min=groups.count), groups.slots
        )
    if call.weights is not None:
        terms = terms * _along(_widened(call.weights), terms)

    correction = call.correction if isinstance(call, CorrectedReduce) else 0
    is_empty = groups.sizes(terms) <= correction
    if call.reduce in DISPERSIONS:
        result = groups.dispersion(terms, correction, call.reduce == "std")
    else:
        result = groups.reduce(terms, call.reduce, call.rule)
    arg = None
    if call.return_arg:
        arg = torch.where(is_empty, -1, groups.first_equal(terms, result))
        arg = arg.transpose(0, axis)
    if call.empty_value is not None or call.reduce in (*EXTREMA, *DISPERSIONS):
        result = torch.where(is_empty, result.new_full([], call.empty_value or 0), result)
    return [result.to(call.data.dtype).transpose(0, axis), arg]


def _segment_softmax(call: SegmentSoftmax) -> Optionals:
    axis = positive(call.axis, call.data.ndim)
    result = _segments(call).softmax(call.data.transpose(0, axis), call.log)
    return [result.transpose(0, axis)]


def _sorted(keys: Tensor) -> tuple[Tensor, Tensor]:
    # The TorchScript exporter writes an invalid graph for sort() of a static size.
    return keys.topk(keys.shape[0], largest=False)


def _ranks(keys: Tensor) -> Tensor:
    """Numbers the distinct keys, which are not negative, in order. That needs no stable sort."""
    ordered, order = _sorted(keys)
    steps = ordered != torch.cat([ordered.new_full([1], -1), ordered])[:-1]
    return torch.zeros_like(keys).scatter_add(0, order, steps.long().cumsum(0) - 1)


def _sparse_softmax(call: SparseSoftmax) -> Optionals:
    *leading, last = as_int64(call.coordinates).unbind(1)
    entries, is_bad = last.shape[0], last < 0
    for axis, column in enumerate([*leading, last]):
        is_bad = is_bad | (column < 0)
        if call.shape is not None:
            extent = torch.zeros_like(column) + call.shape[axis]
            is_bad = is_bad | ((column >= extent) & (extent != 0))
    ids = _ranks(leading[0])
    for column in leading[1:]:
        ids = _ranks(ids * entries + _ranks(column))
    result = _Groups(torch.where(is_bad, entries + 1, ids), entries).softmax(call.data, call.log)
    order = _count_to(entries, last)
    if call.order == "sorted":
        order = _sorted(_ranks(ids * entries + _ranks(last)) * entries + order)[1]
        result = result.index_select(0, order)
    return [result, order if call.return_permutation else None]


def _transpose(call: Transpose) -> Optionals:
    result = call.data.permute(call.axes(call.data.ndim))
    return [result.conj() if call.conjugate and result.is_complex() else result]


_SPELLINGS: dict[type[Primitive], Any] = {
    Gather: _gather,
    GatherDot: _gather_dot,
    Scatter: _scatter,
    SegmentReduce: _segment_reduce,
    CorrectedReduce: _segment_reduce,
    WideReduce: lambda call: _segment_reduce(call.on_float32()),
    SegmentSoftmax: _segment_softmax,
    SparseSoftmax: _sparse_softmax,
    Transpose: _transpose,
}
