"""The backward calls. Each takes a result's gradient, and then the forward call's arguments."""

from collections.abc import Callable, Sequence
from typing import Any

from jax import Array

from skatter.jax import _arguments as read
from skatter.jax import _functions, _xla
from skatter.jax._primitives import gradients


def _gradients(
    function: Callable[..., Any],
    grad: Any,
    needs: Sequence[bool],
    /,
    *arguments: Any,
    **options: Any,
) -> tuple[Any, ...]:
    """Returns a gradient for each flag, or None if it is not needed or its operand is absent."""
    op, x = function.__wrapped__(*arguments, **options)  # type: ignore[attr-defined]
    # Complex gradients are not made by the backward kernel, so its checks are not enough.
    _xla.measure(op.function, x, op.options())
    if not op.has_backward_kernel():
        raise TypeError("dtype differs from that of data, which only jax.grad and its like allow")
    result = op.results(x)["out"]
    grad = read.values(grad, "grad", result.dtype)
    if grad.dtype != result.dtype:
        raise TypeError(f"grad is {grad.dtype}, but must be {result.dtype}")
    if grad.shape != result.shape:
        raise ValueError(
            f"grad has shape {grad.shape}, but the forward result has shape {result.shape}"
        )
    variables = op.variables[: len(needs)]
    wanted = [k for k, is_needed in zip(variables, needs, strict=True) if is_needed and k in x]
    found = gradients(op, x, grad, wanted) if wanted else {}
    return tuple(map(found.get, variables))


def _gradient(function: Callable[..., Any], grad: Any, /, *arguments: Any, **options: Any) -> Array:
    """Serves an operation with one variable."""
    found: Array = _gradients(function, grad, [True], *arguments, **options)[0]
    return found


def gather_backward(grad: Any, data: Any, index: Any, **options: Any) -> Array:
    """As `skatter.gather_backward`, under JAX's transformations."""
    return _gradient(_functions.gather, grad, data, index, **options)


def gather_elements_backward(grad: Any, data: Any, index: Any, **options: Any) -> Array:
    """As `skatter.gather_elements_backward`, under JAX's transformations."""
    return _gradient(_functions.gather_elements, grad, data, index, **options)


def gather_nd_backward(grad: Any, data: Any, index: Any, **options: Any) -> Array:
    """As `skatter.gather_nd_backward`, under JAX's transformations."""
    return _gradient(_functions.gather_nd, grad, data, index, **options)


def gather_dot_backward(
    grad: Any,
    a: Any,
    b: Any,
    a_index: Any,
    b_index: Any,
    *,
    needs: Sequence[bool] = (True, True),
    **options: Any,
) -> tuple[Any, ...]:
    """As `skatter.gather_dot_backward`, under JAX's transformations."""
    return _gradients(
        _functions.gather_dot, grad, read.needs(needs), a, b, a_index, b_index, **options
    )


def scatter_backward(
    grad: Any,
    target: Any,
    index: Any,
    updates: Any,
    *,
    needs: Sequence[bool] = (True, True),
    **options: Any,
) -> tuple[Any, ...]:
    """As `skatter.scatter_backward`, under JAX's transformations."""
    return _gradients(
        _functions.scatter, grad, read.needs(needs), target, index, updates, **options
    )


def scatter_elements_backward(
    grad: Any,
    target: Any,
    index: Any,
    updates: Any,
    *,
    needs: Sequence[bool] = (True, True),
    **options: Any,
) -> tuple[Any, ...]:
    """As `skatter.scatter_elements_backward`, under JAX's transformations."""
    return _gradients(
        _functions.scatter_elements, grad, read.needs(needs), target, index, updates, **options
    )


def scatter_nd_backward(
    grad: Any,
    target: Any,
    index: Any,
    updates: Any,
    *,
    needs: Sequence[bool] = (True, True),
    **options: Any,
) -> tuple[Any, ...]:
    """As `skatter.scatter_nd_backward`, under JAX's transformations."""
    return _gradients(
        _functions.scatter_nd, grad, read.needs(needs), target, index, updates, **options
    )


def segment_reduce_backward(
    grad: Any, data: Any, ids: Any = None, *, needs: Sequence[bool] = (True, True), **options: Any
) -> tuple[Any, ...]:
    """As `skatter.segment_reduce_backward`, under JAX's transformations."""
    return _gradients(_functions.segment_reduce, grad, read.needs(needs), data, ids, **options)


def segment_softmax_backward(grad: Any, output: Any, ids: Any = None, **options: Any) -> Array:
    """As `skatter.segment_softmax_backward`, under JAX's transformations."""
    return _gradient(_functions.segment_softmax, grad, output, ids, **options)


def sparse_softmax_backward(
    grad: Any, output: Any, indices: Any, shape: Sequence[int] | None = None, **options: Any
) -> Array:
    """As `skatter.sparse_softmax_backward`, under JAX's transformations."""
    return _gradient(_functions.sparse_softmax, grad, indices, output, shape, **options)
