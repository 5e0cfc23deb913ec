"""Plans, which reach the operators as a tensor of ids and a number of segments.

Those say all that a plan does, since an id that is out of range stands for a dropped entry.
skatter's own plan rides on the ids' storage, and is built again wherever a compiler has handed the
operator a copy.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

import skatter
from skatter.torch._context import has_memory, is_eager, is_portable
from skatter.torch._convert import (
    CHECKS,
    Check,
    as_choice,
    as_flag,
    as_index,
    as_integer,
    check_number,
    numpy_dtype,
    resolved,
)

_LIBRARY = torch.library.Library("skatter", "FRAGMENT")


class Plan:
    """`skatter.Plan` for tensors. It also serves, and may be built, inside `torch.compile`."""

    def __init__(
        self,
        ids: Tensor,
        num_segments: int,
        *,
        wrap_negative: bool = False,
        out_of_range: str = "error",
        check: Check = True,
        ids_sorted: bool = False,
    ) -> None:
        ids = as_index(ids, "ids", None)
        self._num_segments = as_integer(num_segments, "num_segments")
        build = _build if is_eager() and has_memory(ids) else _record
        self._ids = build(
            ids,
            self._num_segments,
            as_flag(wrap_negative, "wrap_negative"),
            as_choice(out_of_range, "out_of_range"),
            check_number(check),
            as_flag(ids_sorted, "ids_sorted"),
        )

    @property
    def offsets(self) -> Tensor:
        """The CSR offsets, as int32: segment s is `order[offsets[s]:offsets[s + 1]]`."""
        return torch.asarray(self.__skatter_plan__().offsets, device=self.device, copy=True)

    @property
    def order(self) -> Tensor:
        """The entries, stably sorted by id, with the dropped ones last."""
        return torch.asarray(self.__skatter_plan__().order, device=self.device, copy=True)

    @property
    def device(self) -> torch.device:
        """Where the plan is, and the tensors that it serves have to be."""
        return self._ids.device

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Plan:
        """Returns the plan on `device`: itself if it is there, or else one that is built there."""
        # A copy to the host has to finish before the host builds a plan from it.
        ids = self._ids.to(device, non_blocking=non_blocking and self._ids.is_cpu)
        return self if ids is self._ids else _rebuild(ids, self._num_segments)

    def __skatter_plan__(self) -> skatter.Plan:
        """Returns skatter's own plan. The extension calls this too."""
        plan = getattr(self._ids.untyped_storage(), "skatter_plan", None)
        return plan or skatter.Plan(self._ids, self._num_segments, out_of_range="drop", check=False)

    def _has_memory(self) -> bool:
        return has_memory(self._ids)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._ids, self._num_segments)

    def __repr__(self) -> str:
        return f"<skatter.torch.Plan of {len(self._ids)} entries in {self._num_segments} segments>"


class BorrowedPlan(Plan):
    """Wraps a `skatter.Plan`, whose ids are worked out only if an operator needs them."""

    def __init__(self, plan: skatter.Plan, device: torch.device) -> None:
        self._plan = plan
        self._device = device  # That of the call. skatter refuses a plan that is elsewhere.

    @property
    def _num_segments(self) -> int:
        return len(self._plan.offsets) - 1

    @property
    def _ids(self) -> Tensor:
        offsets, order = self._plan.offsets, self._plan.order
        starts = torch.asarray(offsets, copy=True).long()
        # A place in the order belongs to the last segment that starts at or before it.
        marks = starts.new_zeros(len(order) + 1).scatter_add(0, starts, torch.ones_like(starts))
        segments = marks.cumsum(0)[:-1] - 1
        places = torch.asarray(order, copy=True).long()
        return torch.zeros_like(segments).scatter_add(0, places, segments)

    @property
    def device(self) -> torch.device:
        return self._device

    def __skatter_plan__(self) -> skatter.Plan:
        return self._plan

    def _has_memory(self) -> bool:
        return True


class OperandPlan(Plan):
    """The plan that an operator's two arguments stand for."""

    def __init__(self, ids: Tensor, num_segments: int) -> None:
        self._ids = ids
        self._num_segments = num_segments


def native(index: Any) -> Any:
    """Returns an index as skatter takes it."""
    return index.__skatter_plan__() if isinstance(index, Plan) else index


def tensor_of(index: Tensor | Plan) -> Tensor:
    return index._ids if isinstance(index, Plan) else index


# Pickles name this function, so it keeps its name and its module.
def _rebuild(ids: Tensor, num_segments: int) -> Plan:
    return Plan(ids, num_segments, out_of_range="drop", check=False)


torch.serialization.add_safe_globals([_rebuild])


def _native_plan(
    ids: Any, count: int, wrap_negative: bool, out_of_range: Any, check: int, ids_sorted: bool
) -> skatter.Plan:
    return skatter.Plan(
        ids,
        count,
        wrap_negative=wrap_negative,
        out_of_range=out_of_range,
        check=CHECKS[check],
        ids_sorted=ids_sorted,
    )


def _build(ids: Tensor, count: int, wrap_negative: bool, out_of_range: str, *flags: Any) -> Tensor:
    plan = _native_plan(ids, count, wrap_negative, out_of_range, *flags)
    own = resolved(ids, count, wrap_negative, out_of_range)
    if own is ids:
        own = ids.clone()
    own.untyped_storage().skatter_plan = plan
    return own


def _fake(ids: Tensor, count: int, *options: Any) -> Tensor:
    if ids.ndim != 1:
        raise ValueError(f"ids has shape {tuple(ids.shape)}, but must have one axis")
    if (count < 0) is True:
        raise ValueError(f"num_segments is {count}, but must not be negative")
    _native_plan(np.zeros(1, numpy_dtype(ids.dtype)), 1, *options)
    return ids.new_empty(ids.shape, dtype=torch.int64)


def _record(ids: Tensor, count: int, wrap_negative: bool, out_of_range: str, *flags: Any) -> Tensor:
    if not is_portable():
        return torch.ops.skatter.plan.default(ids, count, wrap_negative, out_of_range, *flags)
    _fake(ids, count, wrap_negative, out_of_range, *flags)
    ids = resolved(ids, count, wrap_negative, out_of_range)
    if out_of_range == "drop":
        return ids
    # Looking each id up makes the graph fail on a bad one, which would otherwise be dropped.
    return torch.arange(count, device=ids.device).index_select(0, torch.where(ids < 0, count, ids))


def _refuse_batch(*arguments: Any) -> Any:
    raise NotImplementedError("skatter.torch.Plan cannot be batched by vmap")


_LIBRARY.define(
    "plan(Tensor ids, SymInt num_segments, bool wrap_negative, str out_of_range, int check, "
    "bool ids_sorted) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
_LIBRARY.impl("plan", _build, "CompositeExplicitAutograd")
torch.library.register_fake("skatter::plan", _fake, lib=_LIBRARY)
torch.library.register_vmap("skatter::plan", _refuse_batch, lib=_LIBRARY)
