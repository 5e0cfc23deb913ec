"""The operations, with the names and keywords of plain skatter's.

Each is written as a function that returns the operation and its operands, from which `_public`
makes the forward call. The backward calls reach that function as `__wrapped__`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import jax.numpy as jnp
import numpy as np
from jax import Array

import skatter
from skatter.jax import _arguments as read
from skatter.jax._dense import Transpose, Unique
from skatter.jax._indexing import Gather, GatherDot
from skatter.jax._operation import (
    SCATTER_REDUCTIONS,
    SEGMENT_REDUCTIONS,
    CooOrder,
    Operation,
    Rule,
    UniqueOrder,
)
from skatter.jax._primitives import forward
from skatter.jax._scatter import Scatter
from skatter.jax._segments import SegmentReduce
from skatter.jax._softmax import SegmentSoftmax, SparseSoftmax

_Call = tuple[Operation, dict[str, Array]]
_P = ParamSpec("_P")


def _public(describe: Callable[_P, _Call]) -> Callable[_P, Any]:
    @functools.wraps(describe)
    def function(*arguments: _P.args, **keywords: _P.kwargs) -> Any:
        results = forward(*describe(*arguments, **keywords))
        return results[0] if len(results) == 1 else tuple(results)

    name = describe.__name__
    function.__doc__ = (
        f"As `skatter.{name}`, under JAX's transformations.\n\n{describe.__doc__ or ''}"
    )
    return function


def _gather(
    function: str, data: Any, index: Any, axis: Any, batch_dims: Any, *options: Any
) -> _Call:
    data = jnp.asarray(data)
    op = Gather(
        function=function,
        axis=0 if function.endswith("_nd") else read.axis_of(axis, data.ndim),
        batch_dims=read.integer(batch_dims, "batch_dims"),
        **read.index_options(*options),
    )
    return op, {"data": data, "index": read.index(index, "index")}


@_public
def gather(
    data: Any,
    index: Any,
    *,
    axis: int = 0,
    batch_dims: int = 0,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
) -> _Call:
    return _gather("gather", data, index, axis, batch_dims, wrap_negative, out_of_range, check)


@_public
def gather_elements(
    data: Any,
    index: Any,
    *,
    axis: int = 0,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
) -> _Call:
    return _gather("gather_elements", data, index, axis, 0, wrap_negative, out_of_range, check)


@_public
def gather_nd(
    data: Any,
    index: Any,
    *,
    batch_dims: int = 0,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
) -> _Call:
    return _gather("gather_nd", data, index, 0, batch_dims, wrap_negative, out_of_range, check)


@_public
def gather_dot(
    a: Any,
    b: Any,
    a_index: Any,
    b_index: Any,
    *,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
) -> _Call:
    a = jnp.asarray(a)
    tables = {"a": a, "b": read.values(b, "b", a.dtype)}
    indices = {"a_index": read.index(a_index, "a_index"), "b_index": read.index(b_index, "b_index")}
    return GatherDot(**read.index_options(wrap_negative, out_of_range, check)), tables | indices


def _scatter(selection: _Call, updates: Any, reduce: Any, include_self: Any, rule: Any) -> _Call:
    """A scatter writes what the gather of the same form would read."""
    gather, x = selection
    options: dict[str, Any] = vars(gather) | {
        "function": gather.function.replace("gather", "scatter")
    }
    op = Scatter(
        **options,
        reduce=read.reduction(reduce, SCATTER_REDUCTIONS),
        include_self=read.flag(include_self, "include_self"),
        rule=read.choice(rule, "rule", Rule),
    )
    updates = read.values(updates, "updates", x["data"].dtype)
    return op, {"target": x["data"], "index": x["index"], "updates": updates}


@_public
def scatter(
    target: Any,
    index: Any,
    updates: Any,
    *,
    reduce: str = "assign",
    axis: int = 0,
    batch_dims: int = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
    rule: str = "exact",
) -> _Call:
    """`rule` says which gradient JAX gets. A donated target is updated in place."""
    options = wrap_negative, out_of_range, check
    selection = _gather("gather", target, index, axis, batch_dims, *options)
    return _scatter(selection, updates, reduce, include_self, rule)


@_public
def scatter_elements(
    target: Any,
    index: Any,
    updates: Any,
    *,
    reduce: str = "assign",
    axis: int = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
    rule: str = "exact",
) -> _Call:
    """`rule` says which gradient JAX gets. A donated target is updated in place."""
    options = wrap_negative, out_of_range, check
    selection = _gather("gather_elements", target, index, axis, 0, *options)
    return _scatter(selection, updates, reduce, include_self, rule)


@_public
def scatter_nd(
    target: Any,
    index: Any,
    updates: Any,
    *,
    reduce: str = "assign",
    batch_dims: int = 0,
    include_self: bool = True,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
    rule: str = "exact",
) -> _Call:
    """`rule` says which gradient JAX gets. A donated target is updated in place."""
    options = wrap_negative, out_of_range, check
    selection = _gather("gather_nd", target, index, 0, batch_dims, *options)
    return _scatter(selection, updates, reduce, include_self, rule)


def _segments(
    data: Any, ids: Any, offsets: Any, num_segments: Any, axis: Any, ids_sorted: Any
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Returns the options and the operands that say how the entries are grouped."""
    if (ids is None) == (offsets is None):
        raise ValueError("exactly one of ids and offsets must be given")
    name, index = ("ids", ids) if offsets is None else ("offsets", offsets)
    x = {"data": jnp.asarray(data), name: read.index(index, name)}
    if num_segments is not None:
        num_segments = read.integer(num_segments, "num_segments", 2**63)
        if num_segments > read.widest_integer().max:
            raise ValueError(f"num_segments is {num_segments}, which needs jax_enable_x64")
    elif offsets is None:
        raise ValueError("skatter.jax needs num_segments with ids, since JAX's shapes are static")
    if offsets is not None:
        implied = max(x["offsets"].size - 1, 0)
        if num_segments not in (None, implied):
            raise ValueError(f"num_segments is {num_segments}, but there are {implied} segments")
        num_segments = implied
    options = {
        "num_segments": num_segments,
        "axis": read.axis_of(axis, x["data"].ndim),
        "ids_sorted": read.flag(ids_sorted, "ids_sorted"),
    }
    return options, x


@_public
def segment_reduce(
    data: Any,
    ids: Any = None,
    *,
    offsets: Any = None,
    reduce: str = "sum",
    num_segments: int | None = None,
    axis: int = 0,
    rows: Any = None,
    weights: Any = None,
    empty_value: complex | None = None,
    return_arg: bool = False,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
    ids_sorted: bool = False,
    correction: float = 0,
    dtype: Any = None,
    scale: Any = None,
    bias: Any = None,
    rule: str = "exact",
) -> _Call:
    """`ids` need `num_segments`. `rule` says which gradient JAX gets."""
    options, x = _segments(data, ids, offsets, num_segments, axis, ids_sorted)
    own = x["data"].dtype
    dtype = own if dtype is None else jnp.dtype(dtype)
    if dtype not in (own, np.float32):
        raise TypeError(f"dtype is {dtype}, but only float32 may differ from data, which is {own}")
    if rows is not None:
        x["rows"] = read.index(rows, "rows")
    for name, given in {"weights": weights, "scale": scale, "bias": bias}.items():
        if given is not None:
            x[name] = read.values(given, name, dtype)
    if empty_value is not None:
        # Plain skatter converts the number, and refuses one that the dtype cannot hold.
        empty_value = read.static(empty_value, "empty_value")
        element = skatter.segment_reduce(
            np.zeros(0, dtype), offsets=[0, 0], empty_value=empty_value
        )
        options["empty_value"] = read.as_words(element)
    op = SegmentReduce(
        reduce=read.reduction(reduce, SEGMENT_REDUCTIONS),
        rule=read.choice(rule, "rule", [Rule.exact, Rule.first]),
        return_arg=read.flag(return_arg, "return_arg"),
        correction=read.real(correction, "correction"),
        has_weights=weights is not None,
        gives_float32=dtype != own,
        **options,
        **read.index_options(wrap_negative, out_of_range, check),
    )
    return op, x


@_public
def segment_softmax(
    data: Any,
    ids: Any = None,
    *,
    offsets: Any = None,
    num_segments: int | None = None,
    axis: int = 0,
    log: bool = False,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool | str = True,
    ids_sorted: bool = False,
) -> _Call:
    """`ids` need `num_segments`."""
    options, x = _segments(data, ids, offsets, num_segments, axis, ids_sorted)
    options |= read.index_options(wrap_negative, out_of_range, check)
    return SegmentSoftmax(log=read.flag(log, "log"), **options), x


@_public
def sparse_softmax(
    indices: Any,
    values: Any,
    shape: Sequence[int] | None = None,
    *,
    order: str = "sorted",
    log: bool = False,
    return_permutation: bool = False,
    check: bool | str = True,
) -> _Call:
    indices = read.index(indices, "indices")
    if shape is None:
        shape = [0] * indices.shape[1] if indices.ndim == 2 else []
    # Coordinates that JAX's integers cannot hold have all become the largest one. Every extent has
    # to exclude it, even one that is not known, or else their groups would be merged.
    largest = read.widest_integer().max
    op = SparseSoftmax(
        shape=tuple(min(n or largest, largest) for n in read.integers(shape, "shape", 2**63)),
        order=read.choice(order, "order", CooOrder),
        log=read.flag(log, "log"),
        return_permutation=read.flag(return_permutation, "return_permutation"),
        check=read.checks(check),
    )
    return op, {"indices": indices, "values": jnp.asarray(values)}


@_public
def transpose(data: Any, perm: Sequence[int] | None = None, *, conjugate: bool = False) -> _Call:
    data = jnp.asarray(data)
    axes = range(data.ndim)[::-1] if perm is None else read.integers(perm, "perm")
    if len(axes) != data.ndim:
        raise ValueError(f"perm has {len(axes)} axes, but data has rank {data.ndim}")
    perm = tuple(read.axis_of(axis, data.ndim, "an axis of perm") for axis in axes)
    return Transpose(perm=perm, conjugate=read.flag(conjugate, "conjugate")), {"data": data}


@_public
def unique(
    data: Any,
    *,
    order: str = "sorted",
    axis: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    padded: bool = True,
    fill_value: float | None = None,
) -> _Call:
    """The results are always padded, and the last is the number of distinct items."""
    if not read.flag(padded, "padded"):
        raise ValueError("skatter.jax.unique needs padded=True, since JAX's shapes are static")
    data, words = jnp.asarray(data), None
    if fill_value is not None:
        fill_value = read.static(fill_value, "fill_value")
        padding, _ = skatter.unique(np.zeros(2, data.dtype), padded=True, fill_value=fill_value)
        words = read.as_words(padding[1:])
    op = Unique(
        order=read.choice(order, "order", UniqueOrder),
        axis=None if axis is None else read.axis_of(axis, data.ndim),
        return_index=read.flag(return_index, "return_index"),
        return_inverse=read.flag(return_inverse, "return_inverse"),
        return_counts=read.flag(return_counts, "return_counts"),
        fill_value=words,
    )
    return op, {"data": data}
