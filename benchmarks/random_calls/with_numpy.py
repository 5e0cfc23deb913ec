"""NumPy's spellings of each case. Its backward calls are the linear ones, written by hand."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.arrays import Array
from benchmarks.harness import Spellings
from benchmarks.libraries.with_numpy import SLOW_PATH_ELEMENTS
from benchmarks.random_calls.inputs import Inputs


def _at_is_fast(x: Inputs) -> bool:
    """`ufunc.at` has a fast path only for scalars of NumPy's own dtypes, by one index."""
    is_plain = len(x.where) == 1 and "16" not in x.case.dtype
    return is_plain or x.case.entries * x.case.width <= SLOW_PATH_ELEMENTS


def _along(x: Inputs, vector: Array) -> Array:
    return vector[:, None] if x.case.width > 1 and x.case.axis == 0 else vector


def _gatherer(x: Inputs) -> Callable[[Array], Array]:
    if x.case.operation.endswith(("_elements", "_nd")):
        return lambda table: table[x.where]
    return lambda table: table.take(x.index, x.case.axis)


def scatter(x: Inputs) -> Spellings:
    case, table, where, data = x.case, x.table, x.where, x.data
    ufunc, gather = np.maximum if case.reduce == "max" else np.add, _gatherer(x)

    def forward() -> Array:
        out = table if case.in_place else table.copy("K")
        if case.reduce == "assign":
            out[where] = data
        else:
            ufunc.at(out, where, data)
        return out

    def backward() -> tuple[Array, Array]:
        grad_target = x.grad.copy()
        if case.reduce == "assign":
            grad_target[where] = 0
        return grad_target, gather(x.grad)

    if case.backward:
        if case.reduce in ("sum", "assign"):
            yield "copy and take", backward
    elif case.reduce == "assign" or (case.reduce != "mean" and _at_is_fast(x)):
        yield "assignment" if case.reduce == "assign" else "ufunc.at", forward


def gather(x: Inputs) -> Spellings:
    def backward() -> Array:
        out = np.zeros(x.table.shape, x.table.dtype)
        np.add.at(out, x.where, x.grad)
        return out

    if not x.case.backward:
        yield "take", partial(_gatherer(x), x.table)
    elif _at_is_fast(x):
        yield "add.at", backward


def gather_dot(x: Inputs) -> Spellings:
    if not x.case.backward and "16" not in x.case.dtype:
        yield "vecdot", lambda: np.vecdot(x.table.take(x.index, 0), x.other_table.take(x.rows, 0))


def segment_reduce(x: Inputs) -> Spellings:
    case, axis = x.case, x.case.axis
    ufunc = np.maximum if case.reduce == "max" else np.add

    def terms() -> Array:
        data = x.data.take(x.rows, axis) if case.rows else x.data
        return data * _along(x, x.weights) if case.weights else data

    def divided(sums: Array) -> Array:
        if case.reduce != "mean":
            return sums
        counts = np.diff(x.offsets) if case.offsets else np.bincount(x.index, minlength=case.slots)
        return sums / _along(x, np.maximum(counts, 1).astype(sums.dtype))

    def at() -> Array:
        shape, dtype = x.shape(case.slots), x.data.dtype
        lowest = -math.inf if "float" in case.dtype else 0  # No integer here is negative.
        out = np.full(shape, lowest, dtype) if case.reduce == "max" else np.zeros(shape, dtype)
        ufunc.at(out, x.where, terms())
        return divided(out)

    if case.backward:
        if case.reduce != "max" and not case.rows and not case.weights:
            if case.offsets:
                yield "repeat", lambda: divided(x.grad).repeat(np.diff(x.offsets), axis)
            else:
                yield "take", lambda: divided(x.grad).take(x.index, axis)
    elif not case.return_arg:
        if _at_is_fast(x):
            yield "ufunc.at", x.paying_for_ids(at)
        # reduceat gives a wrong result for an empty segment.
        if case.offsets and (case.width == 1 or axis == 1) and np.diff(x.offsets).all():
            starts = x.offsets[:-1]
            yield "reduceat", lambda: divided(ufunc.reduceat(terms(), starts, axis, x.data.dtype))


def segment_softmax(x: Inputs) -> Spellings:
    def spread(ufunc: np.ufunc, start: float, values: Array) -> Array:
        out = np.full(x.case.slots, start, values.dtype)
        ufunc.at(out, x.index, values)
        return out.take(x.index)

    def forward() -> Array:
        powers = np.exp(x.data - spread(np.maximum, -math.inf, x.data))
        return np.divide(powers, spread(np.add, 0, powers), out=powers)

    if x.case.width > 1 or "16" in x.case.dtype:
        return
    if x.case.backward:
        y = forward()
        yield (
            "add.at and take",
            x.paying_for_ids(lambda: y * (x.grad - spread(np.add, 0, y * x.grad))),
        )
    else:
        yield "ufunc.at and take", x.paying_for_ids(forward)


def spellings(x: Inputs) -> Spellings:
    match x.case.operation:
        case "scatter" | "scatter_elements" | "scatter_nd":
            yield from scatter(x)
        case "gather" | "gather_elements" | "gather_nd":
            yield from gather(x)
        case "gather_dot":
            yield from gather_dot(x)
        case "segment_reduce":
            yield from segment_reduce(x)
        case "segment_softmax":
            yield from segment_softmax(x)
        case "unique":
            options: dict[str, Any] = {"axis": 0 if x.case.width > 1 else None}
            options["return_inverse"] = x.case.inverse
            yield "unique", lambda: np.unique(x.keys, **options)
        case "transpose":
            data, perm = x.permuted
            yield "copy", lambda: data.transpose(perm).copy()
