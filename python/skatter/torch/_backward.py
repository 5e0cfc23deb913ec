"""The gradients as functions, differentiable in turn. `keywords` are the forward call's."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from skatter.torch._convert import as_integers
from skatter.torch._dispatch import backward
from skatter.torch._dot import GatherDot
from skatter.torch._forward import Index
from skatter.torch._indexing import Gather, Scatter
from skatter.torch._segment_options import WideReduce, with_options
from skatter.torch._segments import SegmentReduce
from skatter.torch._softmax import SegmentSoftmax, SparseSoftmax

_Pair = tuple[Tensor | None, Tensor | None]
_BOTH = (True, True)


def scatter_backward(
    grad: Tensor,
    target: Tensor,
    index: Index,
    updates: Tensor,
    *,
    needs: Sequence[bool] = _BOTH,
    out: _Pair | None = None,
    **keywords: Any,
) -> _Pair:
    """Returns (grad_target, grad_updates). See `skatter.scatter_backward`."""
    return backward(Scatter("", target, index, updates=updates, **keywords), grad, needs, out)


def scatter_elements_backward(
    grad: Tensor,
    target: Tensor,
    index: Tensor,
    updates: Tensor,
    *,
    needs: Sequence[bool] = _BOTH,
    out: _Pair | None = None,
    **keywords: Any,
) -> _Pair:
    """Returns (grad_target, grad_updates). See `skatter.scatter_elements_backward`."""
    return backward(
        Scatter("_elements", target, index, updates=updates, **keywords), grad, needs, out
    )


def scatter_nd_backward(
    grad: Tensor,
    target: Tensor,
    index: Tensor,
    updates: Tensor,
    *,
    needs: Sequence[bool] = _BOTH,
    out: _Pair | None = None,
    **keywords: Any,
) -> _Pair:
    """Returns (grad_target, grad_updates). See `skatter.scatter_nd_backward`."""
    return backward(Scatter("_nd", target, index, updates=updates, **keywords), grad, needs, out)


def gather_backward(
    grad: Tensor, data: Tensor, index: Index, *, out: Tensor | None = None, **keywords: Any
) -> Tensor:
    """Returns grad_data. See `skatter.gather_backward`."""
    return backward(Gather("", data, index, **keywords), grad, [True], out)


def gather_elements_backward(
    grad: Tensor, data: Tensor, index: Tensor, *, out: Tensor | None = None, **keywords: Any
) -> Tensor:
    """Returns grad_data. See `skatter.gather_elements_backward`."""
    return backward(Gather("_elements", data, index, **keywords), grad, [True], out)


def gather_nd_backward(
    grad: Tensor, data: Tensor, index: Tensor, *, out: Tensor | None = None, **keywords: Any
) -> Tensor:
    """Returns grad_data. See `skatter.gather_nd_backward`."""
    return backward(Gather("_nd", data, index, **keywords), grad, [True], out)


def segment_reduce_backward(
    grad: Tensor,
    data: Tensor,
    ids: Index | None = None,
    *,
    needs: Sequence[bool] = _BOTH,
    out: _Pair | None = None,
    **keywords: Any,
) -> _Pair:
    """Returns (grad_data, grad_weights). See `skatter.segment_reduce_backward`."""
    options = {
        x: keywords.pop(x) for x in ("correction", "dtype", "scale", "bias") if x in keywords
    }
    call = with_options(SegmentReduce(data, ids, **keywords), **options)
    if isinstance(call, WideReduce):
        raise TypeError(
            "dtype is float32, but a gradient has the type of data; leave dtype out and convert "
            "grad, or use autograd"
        )
    return backward(call, grad, needs, out)


def segment_softmax_backward(
    grad: Tensor,
    output: Tensor,
    ids: Index | None = None,
    *,
    out: Tensor | None = None,
    **keywords: Any,
) -> Tensor:
    """Returns grad_data. See `skatter.segment_softmax_backward`."""
    return backward(SegmentSoftmax(output, ids, **keywords), grad, [True], out)


def sparse_softmax_backward(
    grad: Tensor,
    output: Tensor,
    indices: Tensor,
    shape: Sequence[int] | None = None,
    *,
    out: Tensor | None = None,
    **keywords: Any,
) -> Tensor:
    """Returns grad_values, in input order. See `skatter.sparse_softmax_backward`."""
    extents = as_integers(shape, "shape")
    return backward(SparseSoftmax(output, indices, extents, **keywords), grad, [True], out)


def gather_dot_backward(
    grad: Tensor,
    a: Tensor,
    b: Tensor,
    a_index: Index,
    b_index: Index,
    *,
    needs: Sequence[bool] = _BOTH,
    out: _Pair | None = None,
    **keywords: Any,
) -> _Pair:
    """Returns (grad_a, grad_b). See `skatter.gather_dot_backward`."""
    return backward(GatherDot(a, b, a_index, b_index, **keywords), grad, needs, out)
