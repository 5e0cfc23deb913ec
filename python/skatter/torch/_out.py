"""Writes a call's results to `out`, by autograd's rules. A call that raises has written nothing.

skatter writes there itself where it can. Otherwise the results are computed and then copied, which
autograd and every transform understand.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from skatter.torch import _context
from skatter.torch._indexing import Scatter
from skatter.torch._primitive import (
    COMPILES,
    LIBRARY,
    Optionals,
    Primitive,
    differentiate,
    parameters,
    replace,
)


def run_into(call: Primitive, out: Any) -> Any:
    """Runs a forward call, and returns `out`."""
    outs = out if isinstance(out, tuple) else (out,)
    if call.can_run_at_once() and all(map(_context.has_memory, outs)):
        if not _wants_gradient(call, outs):
            for x in outs:
                _check_writable(x, False)
            _write(call, out)
            return out
        if isinstance(call, Scatter) and _is_linear_update(call, out):
            _check_writable(out, True)
            return differentiate(replace(call, table=out), _update, with_jvp=False)[0]
    elif torch.compiler.is_compiling() and isinstance(call, Scatter) and isinstance(out, Tensor):
        torch.ops.skatter.scatter_into.default(out, *call.arguments())
        return out
    return _compute_and_copy(call, out)


def copy_results(results: Optionals, out: Any) -> Any:
    """Copies the results to `out`, which it returns. None stands for one that is not computed."""
    outs = (out,) if len(results) == 1 else out
    if not isinstance(outs, tuple) or len(outs) != len(results):
        raise ValueError(f"out must be a tuple of {len(results)} tensors, one for each result")
    pairs = [
        (to, x) for to, x in zip(outs, results, strict=True) if to is not None or x is not None
    ]
    for to, result in pairs:
        if result is None:
            raise ValueError("out must have None for a gradient that is not computed")
        _check_like(to, result)
        # While compiling, copy_ itself raises before the graph runs.
        if not torch.compiler.is_compiling():
            _check_storage(to, "out")
            _check_writable(
                to, torch.is_grad_enabled() and (to.requires_grad or result.requires_grad)
            )
    for to, result in pairs:
        to.copy_(result)
    return out


def _check_like(out: Any, result: Tensor) -> None:
    if not isinstance(out, Tensor) or out.dtype != result.dtype:
        raise TypeError(f"out must be a tensor of {result.dtype}")
    if out.shape != result.shape or out.device != result.device:
        raise ValueError(f"out must have shape {tuple(result.shape)} and be on {result.device}")


def _check_storage(x: Tensor, name: str) -> None:
    """PyTorch's own copies crash on a view of storage that was freed, as FSDP frees a shard's."""
    if not _context.has_memory(x) or x.numel() == 0:
        return
    last = x.storage_offset() + sum(
        (n - 1) * step for n, step in zip(x.shape, x.stride(), strict=True)
    )
    if x.untyped_storage().nbytes() <= last * x.itemsize:
        raise ValueError(f"{name} has elements past the end of its storage")


def _check_writable(out: Tensor, is_recorded: bool) -> None:
    """Raises what autograd would, but before the write. `is_recorded` is whether it records one."""
    if out.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError("out is an inference tensor, which changes only in inference mode")
    if not is_recorded:
        return
    if out.requires_grad and (out.is_leaf or _context.base_of(out).is_leaf):
        raise RuntimeError(
            "out is a leaf that requires grad, or a view of one, so it cannot change"
        )
    if _context.is_frozen_view(out):
        raise RuntimeError(
            "out is a view whose change autograd cannot record, since it was made under no_grad, "
            "in a custom Function, or by a call that returns several views, such as unbind or "
            "split; take the view by indexing instead"
        )


def _wants_gradient(call: Primitive, outs: tuple[Tensor, ...]) -> bool:
    return call.wants_gradient() or (torch.is_grad_enabled() and any(x.requires_grad for x in outs))


def _write(call: Primitive, out: Any) -> None:
    # skatter bumps the version, which a detached tensor shares, once the call has succeeded.
    call.compute(tuple(x.detach() for x in out) if isinstance(out, tuple) else out.detach())


def _compute_and_copy(call: Primitive, out: Any, in_graph: bool = False) -> Any:
    if isinstance(call, Scatter) and not call.is_linear() and torch.is_grad_enabled():
        # The gradient reads the target as it was, and `out` may be any view of that.
        if not torch.compiler.is_compiling():
            _check_storage(call.table, "target")
        call = replace(call, table=call.table.clone())
    # Inside a compiled graph, a call may look eager and still have tangents.
    results = call.by_operator() if in_graph else call()
    return copy_results([x for x in results if x is not None], out)


def _is_linear_update(call: Scatter, out: Any) -> bool:
    """Whether the scatter is in place, and its gradient needs none of the target's values."""
    if not call.is_linear() or not isinstance(out, Tensor):
        return False
    # Autograd would refuse to save such an index, and only after the write.
    if isinstance(call.index, Tensor) and call.index.is_inference():
        return False
    table = call.table
    # Two views have one history if autograd derives both from one base.
    return out is table or (
        _is_same_view(out, table)
        and _context.base_of(out) is _context.base_of(table)
        and (out.requires_grad, out.is_leaf) == (table.requires_grad, table.is_leaf)
    )


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    def describe(x: Tensor) -> tuple[Any, ...]:
        return x.storage_offset(), x.shape, x.stride(), x.dtype, x.is_conj(), x.is_neg()

    try:
        return a is b or (a.untyped_storage() is b.untyped_storage() and describe(a) == describe(b))
    except NotImplementedError:  # The wrappers of torch.func have no storage.
        return False


def _update(call: Any) -> Optionals:
    # `data` has a version of its own, since autograd bumps the table's.
    call.compute(call.table.data)
    return (call.table,)


# A compiler updates a large table in place only for an operator that mutates, never for a result
# that is copied back. Whether that operator will do depends on the tensors' storage and tangents,
# which Dynamo hides. So Dynamo records scatter_into, which the later stages trace through.


def _scatter_into(out: Tensor, *arguments: Any) -> None:
    call = Scatter.of(arguments)
    if (
        _is_same_view(out, call.table)
        and _compiler_can_locate(out)
        and not _wants_gradient(call, (out,))
        and not any(map(_context.has_tangent, (out, call.table, call.updates)))
    ):
        torch.ops.skatter.scatter_in_place.default(*replace(call, table=out).arguments())
    else:
        _compute_and_copy(call, out, in_graph=True)


def _compiler_can_locate(x: Tensor) -> bool:
    """Whether Inductor hands the right memory to an operator that mutates `x`.

    It rebuilds a view from its storage offset. PyTorch 2.13 and 2.7 take a symbolic one for 0, and
    2.7 counts the base's own offset twice.
    """
    base = _context.base_of(x)
    offsets = (x.storage_offset(), base.storage_offset())
    return base is x or (all(isinstance(n, int) for n in offsets) and offsets[1] == 0)


def _batched_scatter_into(out: Tensor, *arguments: Any) -> None:
    _compute_and_copy(Scatter.of(arguments), out)


def _scatter_in_place(*arguments: Any) -> None:
    call = Scatter.of(arguments)
    # Inductor drops a clone of part of the table, even where the update then overlaps it.
    for name in ("index", "updates"):
        x = getattr(call, name)
        if isinstance(x, Tensor) and x.untyped_storage() is call.table.untyped_storage():
            setattr(call, name, x.clone())
    _write(call, call.table)


LIBRARY.define(f"scatter_into(Tensor(a!) out, {parameters(Scatter)}) -> ()", tags=COMPILES)
LIBRARY.impl("scatter_into", _scatter_into, "CompositeImplicitAutograd")
LIBRARY.impl("scatter_into", _batched_scatter_into, "FuncTorchBatched")

_PARAMETERS = parameters(Scatter).replace("Tensor table", "Tensor(a!) table")
LIBRARY.define(f"scatter_in_place({_PARAMETERS}) -> ()", tags=COMPILES)
LIBRARY.impl("scatter_in_place", _scatter_in_place, "CompositeExplicitAutograd")
torch.library.register_fake(
    "skatter::scatter_in_place", lambda *arguments: Scatter.of(arguments).validate(), lib=LIBRARY
)
