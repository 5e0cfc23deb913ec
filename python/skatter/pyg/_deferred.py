"""A tensor that stands for a gather until something needs its values.

`message` gets one for `x_j`. Asking for its shape costs nothing, and a view or a product of a known
form gives another. Any other use turns it into the ordinary tensor that PyG would have made.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from skatter.pyg._forms import Form, Product, Rows
from skatter.torch._context import has_memory, is_eager, private

_as_plain_tensors = private("_C.DisableTorchFunctionSubclass")
_forbid_data_ptr = private("_C._set_throw_on_mutable_data_ptr")
_map_only = private("utils._pytree.tree_map_only")
private("Tensor._make_wrapper_subclass")
private("Tensor._use_count")


class Deferred(Tensor):
    form: Form

    @classmethod
    @torch.compiler.disable
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _METADATA and args[0].form.is_pending():
            with _as_plain_tensors():
                return function(*args, **kwargs)
        rule = _RULES.get(function)
        if (
            rule is not None
            and is_eager()
            and (result := rule(function, *args, **kwargs)) is not None
        ):
            return defer(result) if isinstance(result, Form) else result
        args, kwargs = _map_only(Deferred, real, (args, kwargs))
        if len(types) > 1:
            return function(*args, **kwargs)
        # One that sits in a container of an unknown type goes on to __torch_dispatch__.
        with _as_plain_tensors():
            return function(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(
        cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Serves callers in C++, such as TorchScript. Autograd has seen their call already."""
        with torch.overrides.enable_reentrant_dispatch():
            args, kwargs = _map_only(Deferred, lambda x: x.form.value().data, (args, kwargs or {}))
        return operator(*args, **kwargs)


def _wrap(form: Form) -> Deferred:
    like = form.inputs[0]
    x = Tensor._make_wrapper_subclass(Deferred, form.shape, dtype=like.dtype, device=like.device)
    # An extension that asks for its memory gets an error, and not a null pointer.
    _forbid_data_ptr(x)
    x.form = form
    return x


class _Defer(torch.autograd.Function):
    """Gives a deferred tensor a place in autograd's graph.

    Gradients come this way only from what `__torch_function__` is not told of, such as a user's own
    autograd.Function or a scripted function. They would otherwise be lost without an error.
    """

    @staticmethod
    def forward(ctx: Any, form: Form, *inputs: Tensor) -> Tensor:
        ctx.form = form
        return _wrap(form)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        with torch.enable_grad():
            # The views end the search, which would else go on from the weights to the table.
            inputs = [x.view_as(x) for x in ctx.form.inputs]
            value = ctx.form.compute(*inputs)
        wanted = [x for x in inputs if x.requires_grad]
        grads = iter(torch.autograd.grad(value, wanted, grad, create_graph=torch.is_grad_enabled()))
        return None, *(next(grads) if x.requires_grad else None for x in inputs)


class _Unwrap(torch.autograd.Function):
    """Returns the values of a deferred tensor, with the history that the wrapper has."""

    @staticmethod
    def forward(ctx: Any, x: Deferred) -> Tensor:
        return x.form.value().data

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad


def defer(form: Form) -> Deferred:
    inputs = form.inputs
    return _Defer.apply(form, *inputs) if any(x.requires_grad for x in inputs) else _wrap(form)


def real(x: Any) -> Any:
    """Returns the ordinary tensor that `x` stands for. Where it can, `x` itself becomes that."""
    if type(x) is not Deferred:
        return x
    form = x.form
    value = form.value()
    with _as_plain_tensors():
        if x.requires_grad and x._version > 0:
            return _Unwrap.apply(x)  # C++ changed it in place, and only the wrapper recorded that.
        if x._use_count() > 1 or value._use_count() > 1 or weakref.getweakrefcount(x) > 0:
            return value
        torch.utils.swap_tensors(x, value)
    form.built = x
    return x


def pending(x: Any) -> Form | None:
    """Returns the form of `x`, if it is a deferred tensor that has not been built."""
    return x.form if type(x) is Deferred and x.form.is_pending() else None


# Each rule takes a call of PyTorch's, and returns its result, the form of that, or else None.


def _multiply(function: Any, a: Any = None, b: Any = None, **others: Any) -> Form | None:
    first, second = pending(a), pending(b)
    # Of two gathers, one may be the other's weights, as in `norm_i.view(-1, 1) * x_j`.
    if first is None or (second is not None and b.numel() > a.numel()):
        first, second, b = second, first, a
    if others or not isinstance(first, Rows):
        return None
    if isinstance(second, Rows) and second.shape == first.shape:
        return first.times(second)
    if type(b) in (int, float):
        return first.scaled(b)
    return first.weighted(b) if has_memory(b := real(b)) else None


def _divide(function: Any, a: Any = None, b: Any = None, **others: Any) -> Form | None:
    rows = pending(a)
    # The reciprocal of a small 16-bit number may overflow where the quotient does not.
    if others or not isinstance(rows, Rows) or a.dtype.itemsize < 4:
        return None
    if type(b) in (int, float):
        return rows.scaled(1 / b) if b != 0 else None
    if not has_memory(b := real(b)) or rows.heads_of(b.shape) is None:
        return None
    return rows.weighted(b.to(torch.result_type(rows.parts()[0], b)).reciprocal())


def _view(function: Any, x: Any = None, *args: Any, **kwargs: Any) -> Form | None:
    rows = pending(x)
    if not isinstance(rows, Rows) or (x.requires_grad and not torch.is_grad_enabled()):
        return None
    result = function(torch.empty(rows.shape, dtype=x.dtype, device="meta"), *args, **kwargs)
    return rows.viewed(result.shape) if result.dtype == x.dtype else None


def _sum(
    function: Any, x: Any = None, dim: Any = None, keepdim: bool = False, **others: Any
) -> Tensor | None:
    product = pending(x)
    if others or not isinstance(product, Product) or type(dim) is not int:
        return None
    if dim not in (-1, len(product.shape) - 1):
        return None
    result = product.sum_last_axis()
    return result.unsqueeze(-1) if keepdim else result


def _new(function: Any, x: Any, *args: Any, **kwargs: Any) -> Tensor | None:
    form = pending(x)
    return None if form is None else function(form.inputs[0], *args, **kwargs)


def _functions(names: str) -> list[Any]:
    """Returns the methods and the functions of PyTorch that have these names."""
    return [
        getattr(owner, x) for x in names.split() for owner in (Tensor, torch) if hasattr(owner, x)
    ]


_METADATA = {
    *(getattr(Tensor, x) for x in ("__len__", "dim", "is_floating_point", "numel", "size")),
    *(
        getattr(Tensor, x).__get__
        for x in ("device", "dtype", "is_cuda", "ndim", "requires_grad", "shape")
    ),
}
_RULES: dict[Any, Callable[..., Form | Tensor | None]] = {
    **dict.fromkeys(_functions("__mul__ __rmul__ mul multiply"), _multiply),
    **dict.fromkeys(_functions("__truediv__ div divide"), _divide),
    **dict.fromkeys(_functions("flatten reshape squeeze unflatten unsqueeze view"), _view),
    **dict.fromkeys(_functions("sum"), _sum),
    **dict.fromkeys(_functions("new_empty new_full new_ones new_zeros"), _new),
}
