"""Takes a call as a user wrote it, converts its arguments, runs it and delivers its results.

Every public function comes through here, whether it is eager, differentiated, batched, compiled or
exported, so that an argument means the same on each of those paths.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

import skatter
from skatter.torch._context import is_portable
from skatter.torch._convert import as_element, as_flag, as_index, as_integer, as_tensor, as_values
from skatter.torch._indexing import Scatter
from skatter.torch._operation import Operation, check_grad
from skatter.torch._out import copy_results, run_into
from skatter.torch._plan import BorrowedPlan, Plan
from skatter.torch._portable import spelled_in_pytorch
from skatter.torch._primitive import Primitive


def convert(call: Primitive, out: Any = None) -> None:
    """Makes tensors of the values and indices, and Python's own numbers of the numbers."""
    name = call.variables[0]
    first = getattr(call, name)
    if not isinstance(first, Tensor):
        given = [getattr(call, other) for other in call.operands]
        devices = [x.device for x in given if isinstance(x, (Tensor, Plan))]
        first = as_tensor(first, "data", devices[0] if devices else None)
        setattr(call, name, first)

    for name in call.variables[1:]:
        x = getattr(call, name)
        if not isinstance(x, Tensor):
            if x is not None or name == "updates":
                setattr(call, name, as_values(x, name, first))
        elif x.dtype != first.dtype:
            _match_dtypes(call, name, out)

    for name in call.indices:
        x = getattr(call, name)
        if isinstance(x, Tensor):
            if x.dtype != torch.int64:
                setattr(call, name, as_index(x, name, None))
        elif isinstance(x, (Plan, skatter.Plan)):
            if not call.takes_plan(name):
                raise TypeError(f"{name} cannot be a Plan")
            if not isinstance(x, Plan):
                setattr(call, name, BorrowedPlan(x, first.device))
        elif x is not None or name in ("index", "coordinates"):
            setattr(call, name, as_index(x, name, first.device))

    for name in call.numbers:
        if (x := getattr(call, name)) is not None:
            is_size = name == "num_segments"
            dtype = call.result_dtype()
            setattr(call, name, as_integer(x, name) if is_size else as_element(x, name, dtype))


def _match_dtypes(call: Primitive, name: str, out: Any) -> None:
    """Gives the first variable and the one called `name` one dtype, where autocast says so."""
    first, other = getattr(call, call.variables[0]), getattr(call, name)
    if torch.jit.is_tracing() and other.ndim == 0 and other.dtype == torch.int64:
        # It may be a size, which is a number on any other path.
        setattr(call, name, other.to(first))
    if not (first.is_floating_point() and other.is_floating_point()):
        return
    if first.is_meta or not torch.is_autocast_enabled(first.device.type):
        return
    dtype = torch.promote_types(first.dtype, other.dtype)
    if isinstance(call, Scatter) and isinstance(out, Tensor) and out.dtype == first.dtype:
        dtype = first.dtype
    # skatter itself takes float32 weights beside 16-bit data.
    if not (name == "weights" and dtype == torch.float32):
        setattr(call, call.variables[0], first.to(dtype))
    setattr(call, name, other.to(dtype))


def forward(call: Primitive, out: Any = None) -> Any:
    convert(call, out)
    if out is None and call.can_run_at_once():
        results = call.at_once()
    elif is_portable():
        results = spelled_in_pytorch(call)
    elif out is None:
        results = call.by_operator()
    else:
        return run_into(call, out)
    results = [x for x in results if x is not None]
    if out is not None:
        return copy_results(results, out)
    return results[0] if len(results) == 1 else tuple(results)


def backward(call: Operation, grad: Any, needs: Any, out: Any) -> Any:
    convert(call)
    first = getattr(call, call.variables[0])
    if not isinstance(grad, Tensor):
        grad = as_values(grad, "grad", first)
    if grad.device != first.device:
        raise ValueError(f"grad is on {grad.device}, beside a tensor on {first.device}")
    if not isinstance(needs, (list, tuple)) or len(needs) != len(call.variables):
        raise ValueError(f"needs is {needs!r}, but must be a pair of bools")
    needs = [
        as_flag(need, "needs") and getattr(call, name) is not None
        for name, need in zip(call.variables, needs, strict=True)
    ]
    if grad.is_complex():
        # These gradients are put together from several calls, none of which sees this one whole.
        call.check_shapes()
        check_grad(grad, call)
    results = call.gradients(grad, needs) if any(needs) else [None] * len(needs)
    if out is not None:
        return copy_results(results, out)
    return results[0] if len(results) == 1 else tuple(results)
