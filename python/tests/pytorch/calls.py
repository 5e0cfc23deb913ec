"""Small calls of every differentiable operation, with the options that change their derivatives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import skatter.torch as sk

Shape = tuple[int, ...]
Draw = Callable[[torch.Generator], Tensor]


def index(low: int, high: int, *shape: int) -> Draw:
    return lambda generator: torch.randint(low, high, shape, generator=generator)


def offsets(entries: int, segments: int) -> Draw:
    return lambda generator: index(0, entries + 1, segments + 1)(generator).sort().values


@dataclass
class Call:
    operation: str
    variables: Mapping[str, Shape]
    indices: dict[str, Draw]
    options: dict[str, Any]

    def __str__(self) -> str:
        options = (f"{name}={value}" for name, value in self.options.items())
        return "-".join([self.operation, *self.variables, *self.indices, *options])

    def __call__(self, *tensors: Any, module: Any = sk) -> Any:
        names = [*self.variables, *self.indices]
        return getattr(module, self.operation)(
            **dict(zip(names, tensors, strict=True)), **self.options
        )

    def first(self, *tensors: Any) -> Tensor:
        result = self(*tensors)
        return result[0] if isinstance(result, tuple) else result

    def finite(self, *tensors: Any) -> Tensor:
        """Finite differences of -inf would be NaN."""
        result = self.first(*tensors)
        return torch.where(result == -torch.inf, 0, result)

    def draw(
        self, seed: int = 0, dtype: torch.dtype = torch.float64
    ) -> tuple[list[Tensor], list[Tensor]]:
        generator = torch.Generator().manual_seed(seed)
        variables = [
            (torch.rand(shape, generator=generator, dtype=torch.float64) + 0.5).to(dtype)
            for shape in self.variables.values()
        ]
        return variables, [draw(generator) for draw in self.indices.values()]


LENIENT = {"wrap_negative": True, "out_of_range": "drop"}


def _scatters() -> list[Call]:
    rows = ("scatter", {"target": (3, 2), "updates": (5, 2)}, {"index": index(0, 3, 5)})
    calls = [
        Call(*rows, {"reduce": reduce})
        for reduce in ["assign", "sum", "sub", "prod", "div", "min", "max", "mean"]
    ]
    calls += [
        Call(*rows, {"reduce": reduce, "include_self": False})
        for reduce in ["sum", "prod", "amax", "mean"]
    ]
    for reduce in ["assign", "mean", "max"]:
        options = {"reduce": reduce}
        calls += [
            Call(
                "scatter",
                {"target": (2, 3), "updates": (4,)},
                {"index": index(-5, 5, 4)},
                options | {"axis": -1} | LENIENT,
            ),
            Call(
                "scatter",
                {"target": (2, 3), "updates": (2, 4)},
                {"index": index(0, 3, 2, 4)},
                options | {"axis": 1, "batch_dims": 1},
            ),
            Call(
                "scatter_elements",
                {"target": (3, 3), "updates": (2, 4)},
                {"index": index(0, 3, 2, 4)},
                options | {"axis": 1},
            ),
            Call(
                "scatter_nd",
                {"target": (2, 2, 2), "updates": (5, 1)},
                {"index": index(0, 2, 5, 2)},
                options,
            ),
        ]
    return calls


def _gathers() -> list[Call]:
    data = {"data": (2, 3, 2)}
    return [
        Call("gather", data, {"index": index(0, 2, 2, 2)}, {}),
        Call("gather", data, {"index": index(-5, 5, 4)}, {"axis": 1} | LENIENT),
        Call(
            "gather",
            data,
            {"index": index(-1, 4, 2, 4)},
            {"axis": -2, "batch_dims": 1, "out_of_range": "clamp"},
        ),
        Call("gather_elements", data, {"index": index(0, 3, 2, 4, 1)}, {"axis": 1}),
        Call("gather_nd", data, {"index": index(0, 2, 4, 2)}, {}),
        Call("gather_nd", data, {"index": index(0, 3, 2, 4, 1)}, {"batch_dims": 1}),
        Call("transpose", data, {}, {}),
        Call("transpose", data, {}, {"perm": (1, -1, 0)}),
    ]


def _dots() -> list[Call]:
    return [
        Call(
            "gather_dot",
            {"a": (3, 2), "b": (4, 2)},
            {"a_index": index(0, 3, 5), "b_index": index(0, 4, 5)},
            {},
        ),
        Call(
            "gather_dot",
            {"a": (3, 2, 3), "b": (2, 2, 3)},
            {"a_index": index(-4, 4, 7), "b_index": index(-3, 3, 7)},
            LENIENT,
        ),
    ]


def _segments() -> list[Call]:
    calls = []
    for reduce in ["sum", "mean", "max", "logsumexp", "prod", "var", "std"]:
        options = {"reduce": reduce, "num_segments": 3}
        if reduce == "std":
            options["correction"] = 1
        calls += [
            Call("segment_reduce", {"data": (6, 2)}, {"ids": index(0, 3, 6)}, options),
            Call(
                "segment_reduce",
                {"data": (2, 6), "weights": (6,)},
                {"offsets": offsets(6, 3)},
                options | {"axis": 1, "empty_value": 7},
            ),
            Call(
                "segment_reduce",
                {"data": (3, 2, 2), "weights": (7, 2)},
                {"ids": index(-4, 4, 7), "rows": index(-4, 4, 7)},
                options | LENIENT,
            ),
        ]
    with_arg = {"reduce": "min", "num_segments": 4, "return_arg": True, "rule": "first"}
    return [
        *calls,
        Call(
            "segment_reduce",
            {"data": (4, 2)},
            {"ids": index(0, 4, 5), "rows": index(0, 4, 5)},
            with_arg,
        ),
    ]


def _softmaxes() -> list[Call]:
    calls = []
    coordinates = ({"values": (6,)}, {"indices": index(0, 2, 6, 3)})
    for log in [False, True]:
        calls += [
            Call(
                "segment_softmax",
                {"data": (7, 2)},
                {"ids": index(-3, 3, 7)},
                {"log": log, "num_segments": 2} | LENIENT,
            ),
            Call(
                "segment_softmax",
                {"data": (2, 7)},
                {"offsets": offsets(7, 2)},
                {"log": log, "axis": 1},
            ),
            Call(
                "sparse_softmax",
                *coordinates,
                {"log": log, "shape": (2, 0, 2), "return_permutation": True},
            ),
            Call("sparse_softmax", *coordinates, {"log": log, "order": "input"}),
        ]
    heads = Call("sparse_softmax", {"values": (6, 2)}, coordinates[1], {"return_permutation": True})
    return [*calls, heads]


CALLS = [*_scatters(), *_gathers(), *_segments(), *_softmaxes(), *_dots()]


def assert_same(actual: Any, expected: Any) -> None:
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def with_grad(tensors: list[Tensor]) -> list[Tensor]:
    return [x.clone().requires_grad_() for x in tensors]
