"""Gives a table a sparse gradient, whose cost follows the rows that were read.

The forward call is the ordinary one. The backward pass numbers the distinct rows that it read, and
takes the ordinary gradient of the same call on a table of just those rows.
"""

from __future__ import annotations

from typing import Any, ClassVar

import torch
from torch import Tensor

import skatter
from skatter.torch._context import is_portable
from skatter.torch._convert import as_flag, resolved
from skatter.torch._dispatch import convert, forward
from skatter.torch._indexing import LINEAR, Gather
from skatter.torch._operation import positive
from skatter.torch._plan import Plan, tensor_of
from skatter.torch._primitive import Flags, Index, Optionals, replace
from skatter.torch._segment_options import CorrectedReduce, WideReduce
from skatter.torch._segments import SegmentReduce


def _positions(call: Gather | SegmentReduce, index: Index, extent: int) -> Tensor:
    """Applies the index options, and gives `extent` for each entry that they drop."""
    values = tensor_of(index)
    if not isinstance(index, Plan):
        values = resolved(values, extent, call.wrap_negative, call.out_of_range)
        if (
            call.out_of_range != "drop" and values.is_cpu
        ):  # A GPU may not have reported a fault yet.
            return values
    return torch.where((values >= 0) & (values < extent), values, extent)


def _touched(table: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the distinct rows in order, and each entry's place among them.

    The place of a dropped entry is past the last, so it is dropped from the smaller table too.
    """
    touched, places = skatter.unique(rows, return_inverse=True)
    has_dropped = len(touched) > 0 and touched[-1] == len(table)
    return touched[:-1] if has_dropped else touched, places


def _stand_in(table: Tensor, touched: Tensor) -> Tensor:
    """Returns the smaller table for a gradient that does not depend on its values."""
    return table.new_empty(()).expand(len(touched), *table.shape[1:])


def _sparse(table: Tensor, touched: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_coo_tensor(
        touched[None], values, table.shape, check_invariants=False, is_coalesced=True
    )


class _SparseGather(Gather):
    def vjp(self, grads: Optionals, needs: Flags) -> Optionals:
        touched, places = _touched(self.table, _positions(self, self.index, len(self.table)))
        smaller = Gather("", _stand_in(self.table, touched), places, out_of_range="drop")
        return [_sparse(self.table, touched, smaller.first_gradient(grads[0]))]


class _SparseReduce(SegmentReduce):
    dense: ClassVar[type[SegmentReduce]] = SegmentReduce

    def vjp(self, grads: Optionals, needs: Flags) -> Optionals:
        grad, table, count = grads[0], self.data, len(grads[0])
        dense, others = self.dense(*vars(self).values()), [None] * (len(needs) - 1)
        if any(needs[1:]):
            others = list(dense.gradients(grad, (False, *needs[1:]))[1:])
        if not needs[0]:
            return [None, *others]

        # An entry that is in no segment reads no row. An optimizer would step even a row of zeros.
        rows, ids = _positions(self, self.rows, len(table)), None
        if self.offsets is None:
            ids = _positions(self, self.ids, count)
            rows = torch.where(ids < count, rows, len(table))
        else:
            entries = torch.arange(len(rows), device=rows.device)
            inside = (entries >= int(self.offsets[0])) & (entries < int(self.offsets[-1]))
            rows = torch.where(inside, rows, len(table))
        touched, places = _touched(table, rows)

        is_linear = self.reduce in LINEAR
        data = _stand_in(table, touched) if is_linear else _SparseGather("", table, touched)()[0]
        options = {"wrap_negative": False, "out_of_range": "drop", "ids_sorted": False}
        smaller = replace(dense, data=data, ids=ids, rows=places, **options)
        return [_sparse(table, touched, smaller.first_gradient(grad)), *others]


class _SparseCorrectedReduce(_SparseReduce, CorrectedReduce):
    dense = CorrectedReduce


class _SparseWideReduce(_SparseReduce, WideReduce):
    dense = WideReduce


_SPARSE_FORMS: dict[type, type] = {
    Gather: _SparseGather,
    SegmentReduce: _SparseReduce,
    CorrectedReduce: _SparseCorrectedReduce,
    WideReduce: _SparseWideReduce,
}


def forward_with(sparse_grad: Any, call: Gather | SegmentReduce, out: Any) -> Any:
    """As forward(), for a call that takes `sparse_grad`."""
    if sparse_grad is False or not as_flag(sparse_grad, "sparse_grad"):
        return forward(call, out)
    convert(call, out)
    table = getattr(call, call.variables[0])
    if positive(call.axis, table.ndim) != 0:
        raise ValueError(f"sparse_grad needs a table that is read along axis 0, not {call.axis}")
    if isinstance(call, SegmentReduce) and call.rows is None:
        raise ValueError("sparse_grad needs rows, since without them every row is read")
    if not (torch.is_grad_enabled() and table.requires_grad) or is_portable():
        return forward(call, out)
    if torch.compiler.is_dynamo_compiling():
        # A compiled graph has only dense gradients, so this call runs between two graphs.
        return torch.compiler.disable(_forward_eagerly)(call, out)
    return _forward_eagerly(call, out)


def _forward_eagerly(call: Gather | SegmentReduce, out: Any) -> Any:
    if not call.can_run_at_once():
        raise NotImplementedError(
            "sparse_grad needs ordinary tensors and reverse-mode autograd; leave it out under "
            "torch.func, forward mode, torch.export or a dispatch mode"
        )
    return forward(_SPARSE_FORMS[type(call)](*vars(call).values()), out)
