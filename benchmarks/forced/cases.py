"""Calls that between them cover the inputs on which each method could win."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

import skatter
from benchmarks.arrays import Array
from benchmarks.harness import Call

MOST_ELEMENTS = 2**25


@dataclass(frozen=True)
class Case:
    step: str  # The prefix of the methods that compete for it.
    name: str
    prepare: Callable[[], Call]


def _values(shape: tuple[int, ...], dtype: str = "float32") -> Array:
    """A cache line's alignment, and no subnormal or zero."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    values = raw[-raw.ctypes.data % 64 :][:size].view(dtype)
    period = np.random.default_rng(1).uniform(1, 100, 4099).astype(dtype)
    values[:] = np.resize(period, len(values))
    return values.reshape(shape)


def _index(shape: int | tuple[int, ...], slots: int, order: str = "uniform") -> Array:
    random = np.random.default_rng(0)
    if order == "zipf":
        ranks = np.exp(random.uniform(0, np.log(slots + 1), shape)).astype(np.int64) - 1
        return np.asarray(random.permutation(slots)[ranks])
    index = random.integers(0, slots, shape)
    return np.sort(index) if order == "sorted" else index


def _scatter(reduce: str, entries: int, slots: int, width: int, order: str) -> Call:
    options: dict[str, Any] = {"reduce": reduce.split("_")[0]}
    options["include_self"] = not reduce.endswith("_alone")
    dtype = "int32" if reduce.endswith("_int32") else "float32"
    ids = _index(entries, slots, order)
    index = skatter.Plan(ids, slots) if order == "plan" else ids
    table, updates = _values((slots, width), dtype), _values((entries, width), dtype)
    return partial(skatter.scatter, table, index, updates, out=table, **options)


def _by_ids(reduce: str, entries: int, slots: int, width: int, order: str) -> Call:
    data, out = _values((entries, width)), _values((slots, width))
    options: dict[str, Any] = {"ids": _index(entries, slots, order), "reduce": reduce}
    return partial(skatter.segment_reduce, data, num_segments=slots, out=out, **options)


def _elements(rows: int, columns: int, axis: int) -> Call:
    table, updates = _values((rows, columns)), _values((rows, columns))
    index = _index(table.shape, table.shape[axis])
    return partial(
        skatter.scatter_elements, table, index, updates, reduce="sum", axis=axis, out=table
    )


def _group(entries: int, slots: int, order: str) -> Call:
    ids, scores = _index(entries, slots, order), _values((entries,))
    return partial(skatter.segment_softmax, scores, ids=ids, num_segments=slots, out=scores.copy())


def _mean_gradient(entries: int, slots: int, width: int) -> Call:
    grad, data = _values((slots, width)), _values((entries, width))
    options: dict[str, Any] = {"ids": _index(entries, slots), "reduce": "mean"}
    return partial(skatter.segment_reduce_backward, grad, data, **options)


def _gradient(reduce: str, entries: int, segments: int, width: int) -> Call:
    """By offsets, and with weights if the entries are scalars."""
    options: dict[str, Any] = {
        "reduce": reduce,
        "weights": _values((entries,)) if width == 1 else None,
    }
    options["offsets"] = np.linspace(0, entries, segments + 1).astype(np.int64)
    grad, data = _values((segments, width)), _values((entries, width))
    return partial(skatter.segment_reduce_backward, grad, data, **options)


def _gather(entries: int, slots: int, width: int, order: Literal["C", "F"] = "C") -> Call:
    table, out = np.asarray(_values((slots, width)), order=order), _values((entries, width))
    return partial(skatter.gather, table, _index(entries, slots), out=out)


def _gather_elements(rows: int, columns: int) -> Call:
    table = _values((rows, columns))
    index = _index(table.shape, columns)
    return partial(skatter.gather_elements, table, index, axis=1, out=table.copy())


def _fold(reduce: str, entries: int, segments: int, width: int, heads: int = 0) -> Call:
    row = (heads, width // heads) if heads else (width,)
    options: dict[str, Any] = {"reduce": reduce, "out": _values((segments, *row))}
    options["offsets"] = np.linspace(0, entries, segments + 1).astype(np.int64)
    options["weights"] = _values((entries, heads)) if heads else None
    return partial(skatter.segment_reduce, _values((entries, *row)), **options)


def _unique(keys: int, distinct: int, spread: int) -> Call:
    values = _index(keys, distinct) * spread
    return partial(skatter.unique, values, order="first", return_inverse=True)


def _cases_of(
    step: str, prepare: Callable[..., Call], rows: Iterable[tuple[Any, ...]]
) -> Iterator[Case]:
    for row in rows:
        name = " ".join([prepare.__name__[1:], *map(str, row)])
        yield Case(step, name, partial(prepare, *row))


def _scatter_shapes(reductions: list[str], orders: list[str]) -> Iterator[tuple[Any, ...]]:
    """Each is a reduction, entries, slots, a width and the order of the index."""
    for reduce, order, width in itertools.product(reductions, orders, [1, 4, 12, 64]):
        for entries, per_slot in itertools.product([100, 10_000, 400_000, 4_000_000], [1, 10, 300]):
            if entries * width <= MOST_ELEMENTS and entries >= per_slot:
                yield reduce, entries, entries // per_slot, width, order


def cases() -> Iterator[Case]:
    reductions = ["sum", "max", "assign", "sum_int32", "max_alone"]
    yield from _cases_of("scatter", _scatter, _scatter_shapes(reductions, ["uniform"]))
    yield from _cases_of("scatter", _scatter, _scatter_shapes(["sum"], ["zipf", "sorted", "plan"]))
    yield from _cases_of("scatter", _by_ids, _scatter_shapes(["mean"], ["uniform", "sorted"]))
    shapes = [(2048, 2048), (256, 256), (100_000, 16), (16, 100_000)]
    yield from _cases_of("scatter", _elements, [(*x, axis) for x in shapes for axis in (0, 1)])
    sizes = [300, 3000, 30_000, 3_000_000]
    groups = itertools.product(sizes, [0.1, 1, 100], ["uniform", "sorted"])
    yield from _cases_of(
        "group",
        _group,
        [(n, int(n * ratio), order) for n, ratio, order in groups if n * ratio < 1e8],
    )
    few = [(30_000, 100), (10**6, 100), (10**6, 4000)]
    yield from _cases_of("group", _mean_gradient, [(*x, width) for x in few for width in (1, 16)])
    yield from _cases_of("softmax", _group, [(*x, "uniform") for x in few])
    gathers = [
        (12, 100, 4),
        (200, 1000, 64),
        (10**6, 10**5, 64),
        (400_000, 30_000, 256),
        (100_000, 10_000, 1024),
        (400_000, 40_000, 64, "F"),
    ]
    yield from _cases_of("gather", _gather, gathers)
    yield from _cases_of("gather", _gather_elements, [(2048, 2048), (200_000, 8), (20_000, 64)])
    folds = [("sum", 12, 3, 4), ("sum", 400, 40, 1), ("sum", 200, 20, 16)]
    yield from _cases_of("fold", _fold, folds)
    yield from _cases_of("fold", _fold, [("sum", 10**5, 10**4, width, 8) for width in (8, 64, 512)])
    long = itertools.product(["sum", "max"], [2**18, 2**25], [16, 24, 64, 100, 128, 256, 1024])
    yield from _cases_of(
        "fold",
        _fold,
        [
            (op, size // width, max(size // width // 4000, 1), width)
            for op, size, width in long
            if size // width > 256
        ],
    )
    runs = itertools.product([10, 1000], [1, 4, 32, 128])
    maxima = [("max", 2**20 // width, 2**20 // width // length, width) for length, width in runs]
    linear = [(reduce, 2**20, 2**16, 1) for reduce in ("sum", "mean")]
    yield from _cases_of("gradient", _gradient, maxima + linear)
    keys = itertools.product([1000, 100_000, 8_000_000], [2, 8, 1000], [1, 2**30 + 1])
    yield from _cases_of("unique", _unique, [(n, n // uses, spread) for n, uses, spread in keys])
