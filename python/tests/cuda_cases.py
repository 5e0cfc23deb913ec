"""A call of every function, and how to run one on a GPU and compare it with the CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cuda_libraries import Library
from support import assert_same

import skatter
from skatter import gather, scatter, segment_reduce, transpose, unique

Call = tuple[Callable[..., object], tuple[object, ...], dict[str, object]]

RANDOM = np.random.default_rng(0)
DATA, GRAD = RANDOM.uniform(0.5, 2, (2, 6, 4)).astype(np.float32)
IDS = np.array([2, 0, 2, 4, 0, 2])
OFFSETS = np.array([0, 2, 2, 6], np.int32)
WEIGHTS = GRAD[:, 0].copy()
ELEMENTS = RANDOM.integers(0, 6, (6, 4))
TUPLES = np.array([[1, 3], [0, 2], [1, 0], [5, 2], [1, 3], [0, 0]])
SUMS = segment_reduce(DATA, IDS)


def call(function: Callable[..., object], *arguments: object, **keywords: object) -> Call:
    return function, arguments, keywords


NEVER_WAITING = {
    "scatter": call(scatter, DATA, IDS, GRAD, reduce="sum"),
    "scatter_elements": call(skatter.scatter_elements, DATA, ELEMENTS, GRAD),
    "scatter_nd": call(skatter.scatter_nd, DATA, TUPLES, WEIGHTS, reduce="max"),
    "gather": call(gather, DATA, IDS),
    "gather_nothing": call(gather, DATA, IDS[:0]),
    "gather_elements": call(skatter.gather_elements, DATA, ELEMENTS),
    "gather_nd": call(skatter.gather_nd, DATA, TUPLES[0]),
    "gather_dot": call(skatter.gather_dot, DATA, GRAD, IDS, TUPLES[:, 1].copy()),
    "gather_dot_backward": call(skatter.gather_dot_backward, WEIGHTS, DATA, GRAD, IDS, IDS),
    "segment_reduce": call(
        segment_reduce, DATA, IDS, num_segments=7, reduce="max", return_arg=True
    ),
    "aggregate": call(segment_reduce, DATA, offsets=OFFSETS, rows=IDS, weights=WEIGHTS),
    "transpose": call(transpose, DATA),
    "unique_padded": call(unique, IDS, padded=True, return_index=True, return_inverse=True),
    "segment_softmax": call(skatter.segment_softmax, DATA, IDS, num_segments=5),
    "sparse_softmax": call(skatter.sparse_softmax, TUPLES, WEIGHTS, return_permutation=True),
    "scatter_backward": call(skatter.scatter_backward, GRAD, DATA, IDS, GRAD, reduce="prod"),
    "scatter_elements_backward": call(
        skatter.scatter_elements_backward, GRAD, DATA, ELEMENTS, GRAD
    ),
    "scatter_nd_backward": call(
        skatter.scatter_nd_backward, GRAD, DATA, TUPLES, WEIGHTS, needs=(False, True)
    ),
    "gather_backward": call(skatter.gather_backward, GRAD, DATA, IDS),
    "gather_elements_backward": call(skatter.gather_elements_backward, GRAD, DATA, ELEMENTS),
    "gather_nd_backward": call(skatter.gather_nd_backward, WEIGHTS, DATA, TUPLES),
    "segment_reduce_backward": call(
        skatter.segment_reduce_backward, GRAD, DATA, IDS, num_segments=6, weights=WEIGHTS
    ),
    "segment_softmax_backward": call(skatter.segment_softmax_backward, GRAD, DATA, offsets=OFFSETS),
    "sparse_softmax_backward": call(skatter.sparse_softmax_backward, WEIGHTS, WEIGHTS, TUPLES),
}
WAITING = {
    "infer": call(segment_reduce, DATA, IDS),
    "unique": call(unique, IDS, return_index=True, return_inverse=True, return_counts=True),
    "unique_columns": call(unique, TUPLES.T.copy(), axis=1),
}
CALLS = NEVER_WAITING | WAITING


def results_of(returned: object) -> tuple[Any, ...]:
    return returned if isinstance(returned, tuple) else (returned,)


def bind(lib: Library, case: str | Call, device: int = 0, **extra: object) -> Callable[[], object]:
    """The call, with its arrays on the GPU."""
    function, arguments, keywords = CALLS[case] if isinstance(case, str) else case

    def put(value: object) -> object:
        return lib.put(value, device) if isinstance(value, np.ndarray) else value

    arguments = tuple(put(value) for value in arguments)
    keywords = {name: put(value) for name, value in keywords.items()} | extra
    return lambda: function(*arguments, **keywords)


def unchecked(case: str, check: object = False) -> dict[str, object]:
    return {} if CALLS[case][0] in (transpose, unique) else {"check": check}


def on_cpu(case: str | Call) -> tuple[Any, ...]:
    function, arguments, keywords = CALLS[case] if isinstance(case, str) else case
    return results_of(function(*arguments, **keywords))


def assert_as_on_cpu(lib: Library, case: str | Call, returned: object) -> None:
    for actual, expected in zip(results_of(returned), on_cpu(case), strict=True):
        if expected is None:
            assert actual is None
            continue
        assert isinstance(actual, lib.array_type)
        assert_same(lib.get(actual), expected)


def assert_runs_as_on_cpu(lib: Library, *arguments: Any, **keywords: Any) -> None:
    case = call(*arguments, **keywords)
    assert_as_on_cpu(lib, case, bind(lib, case)())
