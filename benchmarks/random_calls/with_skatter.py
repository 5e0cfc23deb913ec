"""skatter's call for each case."""

from functools import partial
from typing import Any

import skatter
from benchmarks.harness import Call
from benchmarks.random_calls.inputs import Inputs


def _arguments(x: Inputs) -> tuple[tuple[object, ...], dict[str, Any]]:
    case = x.case
    options: dict[str, Any] = {"axis": case.axis} if case.axis else {}
    if case.operation == "gather_dot":
        return (x.table, x.other_table, x.index, x.rows), {}
    if case.operation.startswith(("gather", "scatter")):
        index = x.tuples if "_nd" in case.operation else x.index
        if case.operation.startswith("gather"):
            return (x.table, index), options
        options |= {"out": x.table} if case.in_place else {}
        return (x.table, index, x.data), options | {"reduce": case.reduce}
    if case.operation == "sparse_softmax":
        return (x.coordinates, x.data, (case.slots, case.entries)), {}
    if case.operation == "transpose":
        return x.permuted, {}
    if case.operation == "unique":
        return (x.keys,), {"return_inverse": case.inverse, "axis": 0 if case.width > 1 else None}

    options |= {"offsets": x.offsets} if case.offsets else {"num_segments": case.slots}
    options |= {"rows": x.rows} if case.rows else {}
    options |= {"weights": x.weights} if case.weights else {}
    options |= {"return_arg": True} if case.return_arg else {}
    options |= {"reduce": case.reduce} if case.operation == "segment_reduce" else {}
    return (x.data,) if case.offsets else (x.data, x.index), options


def call(x: Inputs) -> Call:
    arguments, options = _arguments(x)
    function = getattr(skatter, x.case.operation)
    if x.case.backward:
        if "softmax" in x.case.operation:  # It takes the result in place of the values.
            others = (argument for argument in arguments if argument is not x.data)
            arguments = (function(*arguments, **options), *others)
        function, arguments = getattr(skatter, x.case.kind), (x.grad, *arguments)
    return partial(function, *arguments, **options)
