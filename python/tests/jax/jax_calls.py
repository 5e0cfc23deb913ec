"""A small call of each kind, which serves skatter and skatter.jax alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import jax
import numpy as np

# Finite differences need float64, and int64 results are compared with plain skatter's.
jax.config.update("jax_enable_x64", True)


@dataclass(frozen=True)
class Call:
    function: str
    values: dict[str, tuple[int, ...]]  # The shape of each operand that has a gradient.
    indices: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        options = (f"{name}={value}" for name, value in self.options.items())
        return "-".join([self.function, *self.values, *self.indices, *options])

    def operands(self, dtype: Any = np.float64, seed: int = 0) -> dict[str, Any]:
        """Another seed gives other values, and indices in another order."""
        random = np.random.default_rng(seed)
        x = {k: random.uniform(0.5, 2, shape).astype(dtype) for k, shape in self.values.items()}
        for name, index in self.indices.items():
            x[name] = np.roll(index, seed, 0) if name != "offsets" else np.maximum(index, seed)
        return x

    def run(self, library: ModuleType, x: dict[str, Any]) -> Any:
        return getattr(library, self.function)(**x, **self.options)

    def first(self, library: ModuleType, x: dict[str, Any]) -> Any:
        results = self.run(library, x)
        return results[0] if isinstance(results, tuple) else results


def assert_same(actual: Any, expected: Any) -> None:
    """Compares the structure, dtypes, shapes and bits."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert np.asarray(a).tobytes() == np.asarray(b).tobytes(), f"{a!r} is not {b!r}"


DROP = {"out_of_range": "drop"}
IDS = [2, 0, 2, 3, 0, 2]  # Segment 1 is empty.
WILD = [2, -1, 7, 3, 0, -9]
ROWS = [1, 4, 4, 0, 2, 1]
OFFSETS = [1, 3, 3, 5]  # The first and the last entry are in no segment.
ELEMENTS = [[1, 0], [3, 0], [1, 2]]
COORDINATES = [[1, 2], [0, 1], [1, 0], [0, 2], [1, 2]]


def _reduce(values: Sequence[Any], indices: dict[str, Any], **options: Any) -> Call:
    count = {"num_segments": 4} if "ids" in indices else {}
    named = dict(zip(["data", "weights"], values, strict=False))
    return Call("segment_reduce", named, indices, count | options)


def _scatter(form: str, shapes: Sequence[Any], index: Any, **options: Any) -> Call:
    named = dict(zip(["target", "updates"], shapes, strict=True))
    return Call(f"scatter{form}", named, {"index": index}, options)


CALLS = [
    Call("gather", {"data": (4, 3)}, {"index": IDS}),
    Call("gather", {"data": (2, 4)}, {"index": WILD}, {"axis": -1, "wrap_negative": True, **DROP}),
    Call("gather", {"data": (3, 4)}, {"index": ELEMENTS}, {"axis": 1, "batch_dims": 1}),
    Call("gather_elements", {"data": (3, 4)}, {"index": ELEMENTS}, {"axis": 1}),
    Call("gather_nd", {"data": (2, 3, 2)}, {"index": COORDINATES}),
    Call("gather_dot", {"a": (4, 2, 3), "b": (5, 2, 3)}, {"a_index": WILD, "b_index": ROWS}, DROP),
    *(_scatter("", [(4, 2), (6, 2)], IDS, reduce=x) for x in ["assign", "mean", "max", "div"]),
    _scatter("", [(2, 4), (6,)], WILD, reduce="prod", axis=1, include_self=False, **DROP),
    _scatter("_elements", [(3, 4), ()], ELEMENTS, reduce="sub", axis=1),
    _scatter("_elements", [(4, 2), (3, 2)], ELEMENTS, reduce="min", include_self=False),
    _scatter("_nd", [(2, 3), (5,)], COORDINATES, reduce="sum"),
    _reduce([(6, 2)], {"ids": IDS}, empty_value=7),
    _reduce([(2, 6)], {"offsets": OFFSETS}, reduce="mean", axis=1),
    _reduce([(5, 2, 3), (6, 2)], {"ids": IDS, "rows": ROWS}, reduce="mean"),
    _reduce([(5, 2), (6,)], {"ids": IDS, "rows": WILD}, reduce="max", return_arg=True, **DROP),
    _reduce([(6, 2), (6,)], {"ids": WILD}, reduce="prod", wrap_negative=True, **DROP),
    _reduce(
        [(2, 6)], {"ids": WILD}, reduce="logsumexp", axis=1, empty_value=0, out_of_range="clamp"
    ),
    _reduce([(6, 2)], {"ids": IDS}, reduce="var", correction=1),
    _reduce([(5,)], {"offsets": OFFSETS, "rows": ROWS[::-1]}, reduce="std"),
    Call(
        "segment_softmax",
        {"data": (6, 2)},
        {"ids": WILD},
        {"num_segments": 4, "wrap_negative": True, **DROP},
    ),
    Call("segment_softmax", {"data": (2, 6)}, {"offsets": [0, 4, 4, 6]}, {"axis": 1}),
    Call("segment_softmax", {"data": (6,)}, {"ids": IDS}, {"num_segments": 4, "log": True}),
    Call("sparse_softmax", {"values": (5, 2)}, {"indices": COORDINATES}),
    Call(
        "sparse_softmax",
        {"values": (5,)},
        {"indices": COORDINATES},
        {"order": "input", "log": True},
    ),
    Call("transpose", {"data": (2, 3, 4)}, {}, {"perm": (1, -1, 0)}),
    Call("unique", {"data": (2, 3)}, {}, {"padded": True, "return_inverse": True, "fill_value": 5}),
]
