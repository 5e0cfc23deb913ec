"""Compares skatter with itself: under other methods, and at neighbouring sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from benchmarks import harness
from benchmarks.harness import Call
from benchmarks.random_calls import with_skatter
from benchmarks.random_calls.cases import Case
from benchmarks.random_calls.inputs import Inputs
from skatter import _native

ROUNDS = 5
take_turn = partial(harness.take_turn, warm_up=0.002, timed=0.003)


def _least_times(calls: Sequence[tuple[str, Call]]) -> list[float]:
    """Each call comes with the method to force. A turn this short may find a thread still asleep,
    so the best of them counts."""
    times = [float("inf")] * len(calls)
    for _ in range(ROUNDS):
        for i, (method, call) in enumerate(calls):
            _native._force_method(method)
            times[i] = min(times[i], take_turn(call))
    _native._force_method("")
    return times


def best_other_method(call: Call) -> tuple[str, float]:
    """The fastest method that was not chosen, and its speed over that of the choice."""
    chosen, others = _native._methods_taken(call), []
    for method in _native._methods():
        _native._force_method(method)
        if method not in chosen and method in _native._methods_taken(call):
            others.append(method)
    own, *times = _least_times([(method, call) for method in ["", *others]])
    gains = ((method, own / time) for method, time in zip(others, times, strict=True))
    return max(gains, key=lambda pair: pair[1], default=("", 0))


def jumps(case: Case) -> Iterator[tuple[Case, str, float]]:
    """Bisects each size, down to half of it, for a step of one at which the method changes.

    Yields the case above that step, the size, and its time over that of the case below.
    """
    for size in "entries", "slots", "width":

        def resized(value: int, size: str = size) -> Case:
            return replace(case, **{size: value})  # type: ignore[arg-type]

        def call(value: int) -> Call:
            return with_skatter.call(Inputs(resized(value)))

        high = getattr(case, size)
        if (low := high // 2) < 2:
            continue
        methods = _native._methods_taken(call(high))
        if _native._methods_taken(call(low)) == methods:
            continue
        while high - low > 1:
            middle = (low + high) // 2
            is_above = _native._methods_taken(call(middle)) == methods
            low, high = (low, middle) if is_above else (middle, high)
        below, above = _least_times([("", call(low)), ("", call(high))])
        yield resized(high), size, above / below
