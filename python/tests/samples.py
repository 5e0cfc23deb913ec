"""One small call of each function, for the tests of what they all share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import skatter

INDEX_NAMES = {"index", "a_index", "b_index", "indices", "ids", "offsets", "rows"}


@dataclass
class Sample:
    function: Callable[..., Any]
    arrays: dict[str, NDArray[Any]]
    options: dict[str, object] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.function.__name__}({','.join(self.arrays)})"

    def __call__(self, **changes: object) -> list[NDArray[Any]]:
        result = self.function(**(self.arrays | self.options | changes))
        if isinstance(result, skatter.Plan):
            return [result.offsets, result.order]
        return [x for x in result if x is not None] if isinstance(result, tuple) else [result]


def _samples() -> list[Sample]:
    rng = np.random.default_rng(0)
    table, entries, scalars = rng.random((5, 3)), rng.random((12, 3)), rng.random(12)
    ids, rows, cells = rng.integers(5, size=12), rng.integers(5, size=12), rng.integers(3, size=36)
    tuples, offsets = cells[:24].reshape(12, 2), np.array([0, 2, 2, 7, 11, 12])

    samples = [
        Sample(skatter.Plan, {"ids": ids}, {"num_segments": 5}),
        Sample(skatter.transpose, {"data": entries}),
        Sample(skatter.unique, {"data": tuples}, {"return_inverse": True, "return_counts": True}),
        Sample(skatter.unique, {"data": tuples}, {"axis": 0, "return_index": True}),
    ]

    def add(name: str, options: dict[str, object], **arrays: NDArray[Any]) -> None:
        """Adds the call and its gradient."""
        forward = Sample(getattr(skatter, name), arrays, options)
        output = forward()[0]
        if "softmax" in name:
            arrays = {"output": output} | {k: v for k, v in arrays.items() if k in INDEX_NAMES}
        arrays = {"grad": rng.random(output.shape)} | arrays
        samples.extend([forward, Sample(getattr(skatter, f"{name}_backward"), arrays, options)])

    for form, index, updates, reduce in [
        ("", ids, entries, "sum"),
        ("_elements", cells.reshape(12, 3), entries, "max"),
        ("_nd", tuples, scalars, "assign"),
    ]:
        add(f"gather{form}", {}, data=table, index=index)
        add(f"scatter{form}", {"reduce": reduce}, target=table, index=index, updates=updates)
    add("gather_dot", {}, a=table, b=entries, a_index=ids, b_index=rows)
    add("segment_reduce", {"num_segments": 5, "reduce": "max"}, data=entries, ids=ids)
    add("segment_reduce", {}, data=table, offsets=offsets, rows=rows, weights=scalars)
    add("segment_softmax", {"num_segments": 5}, data=entries, ids=ids)
    add("segment_softmax", {"log": True}, data=entries, offsets=offsets)
    add("sparse_softmax", {}, indices=tuples, values=scalars)
    return samples


SAMPLES = _samples()
