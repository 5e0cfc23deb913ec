"""Errors on a GPU, whether they are raised at once, deferred or not reported."""

import numpy as np
import pytest
from cuda_cases import (
    CALLS,
    DATA,
    ELEMENTS,
    GRAD,
    IDS,
    NEVER_WAITING,
    SUMS,
    TUPLES,
    WEIGHTS,
    assert_as_on_cpu,
    bind,
    call,
    on_cpu,
    results_of,
    unchecked,
)
from cuda_libraries import Bare
from cuda_support import MUTABLE, STAND_INS, WITH_STREAMS, emulated_only, only, run_in_child
from support import assert_same

import skatter
from skatter import Plan, gather, scatter, segment_reduce, transpose

pytest_plugins = ["cuda_fixtures"]


# ---- Errors --------------------------------------------------------------------------------------

FAULTS = {
    "index": (IndexError, call(gather, DATA[:4], IDS)),
    "plan": (IndexError, call(Plan, IDS, 3)),
    "offsets": (ValueError, call(segment_reduce, DATA, offsets=np.array([0, 4, 2]))),
    "unsorted": (ValueError, call(segment_reduce, DATA, IDS, ids_sorted=True)),
    "divisor": (ZeroDivisionError, call(scatter, IDS, IDS, IDS, reduce="div")),
    "coordinate": (IndexError, call(skatter.sparse_softmax, TUPLES, WEIGHTS, (5, 4))),
    "dtype": (TypeError, call(scatter, DATA, IDS, ELEMENTS)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_raises_what_the_cpu_does(lib, fault):
    error, case = FAULTS[fault]
    with pytest.raises(error) as expected:
        on_cpu(case)
    with pytest.raises(error) as actual:
        bind(lib, case)()
    assert str(actual.value) == str(expected.value)
    assert_as_on_cpu(lib, "gather", bind(lib, "gather")())


@only(MUTABLE)
def test_an_unchecked_fault_writes_nothing_and_is_forgotten(lib):
    table = lib.put(DATA)
    scatter(table, lib.put(IDS + 2), 0, check=False, out=table)
    assert_same(lib.get(gather(table, range(6))), DATA)


def test_mixed_devices_are_refused_by_name(lib):
    data, ids = lib.put(DATA), lib.put(IDS)
    for keywords, message in [
        ({"data": data, "ids": IDS}, "ids is on the CPU, but data is on cuda:0"),
        ({"data": DATA, "ids": ids}, "ids is on cuda:0, but data is on the CPU"),
        ({"data": data, "ids": Plan(IDS, 5)}, "ids is on the CPU, but data is on cuda:0"),
        ({"data": DATA, "ids": Plan(ids, 5)}, "ids is on cuda:0, but data is on the CPU"),
        ({"data": data, "ids": ids, "weights": Bare(WEIGHTS)}, "weights is on the CPU"),
        ({"data": data, "ids": ids, "out": SUMS}, "out is on the CPU"),
        ({"data": data, "ids": ids, "out": (data, IDS)}, r"out\[1\] is on the CPU"),
    ]:
        with pytest.raises(ValueError, match=message):
            segment_reduce(**keywords)


def test_a_result_that_does_not_fit(lib):
    for segments in [2**36, 2**52]:
        with pytest.raises(MemoryError):
            segment_reduce(lib.put(DATA), [0] * 6, num_segments=segments)


@pytest.mark.parametrize("check", [False, "deferred"])
def test_num_segments_is_not_inferred_unchecked(lib, check):
    with pytest.raises(ValueError, match=f"with check={check!r}; pass num_segments"):
        bind(lib, "infer", check=check)()


def spoilt(case):
    """The call, with a value in each index that is out of every range."""
    function, arguments, keywords = CALLS[case]

    def spoil(x):
        is_index = isinstance(x, np.ndarray) and x.dtype.kind == "i"
        return np.full_like(x, -1) if is_index else x

    return call(function, *map(spoil, arguments), **{k: spoil(x) for k, x in keywords.items()})


@pytest.mark.parametrize("case", [case for case in NEVER_WAITING if unchecked(case)])
def test_a_new_result_is_zero_after_a_fault(lib, case):
    for result, like in zip(
        results_of(bind(lib, spoilt(case), check=False)()), on_cpu(case), strict=True
    ):
        if like is not None:
            assert_same(lib.get(result), np.zeros_like(like))


# ---- Deferred faults -----------------------------------------------------------------------------

EARLIER = r"an earlier call on cuda:0 failed: index\[3\] is 4, outside the valid range \[0, 4\)"


def defer_a_fault(lib, device=0):
    return gather(lib.put(DATA[:4], device), lib.put(IDS, device), check="deferred")


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault not in ("dtype", "unsorted")])
def test_synchronize_raises_what_the_cpu_does(lib, fault):
    error, case = FAULTS[fault]
    with pytest.raises(error) as expected:
        on_cpu(case)
    bind(lib, case, check="deferred")()
    with pytest.raises(error) as actual:
        skatter.synchronize()
    assert str(actual.value) == f"an earlier call on cuda:0 failed: {expected.value}"
    skatter.synchronize()  # It is raised once.


@only(MUTABLE)
def test_a_later_call_raises_a_deferred_fault_before_it_writes(lib):
    out = lib.put(DATA.T * 0)
    assert_same(lib.get(defer_a_fault(lib)), GRAD * 0)
    with pytest.raises(IndexError, match=EARLIER) as raised:
        transpose(lib.put(DATA), out=out)
    assert raised.value.is_deferred
    assert_same(lib.get(out), DATA.T * 0)
    assert_as_on_cpu(lib, "gather", bind(lib, "gather", check="deferred")())
    skatter.synchronize()


@only(WITH_STREAMS)
def test_a_deferred_fault_is_raised_on_another_stream(lib):
    with lib.side_stream():
        lib.get(defer_a_fault(lib))
    with lib.side_stream(), pytest.raises(IndexError, match=EARLIER):
        bind(lib, "gather")()
    with lib.side_stream():
        defer_a_fault(lib)
    with pytest.raises(IndexError, match=EARLIER):
        skatter.synchronize()


@emulated_only
def test_a_deferred_fault_stays_with_its_device(lib):
    lib.get(defer_a_fault(lib, device=1))
    assert_as_on_cpu(lib, "gather", bind(lib, "gather")())
    with pytest.raises(IndexError, match="an earlier call on cuda:1 failed"):
        bind(lib, "gather", device=1)()


@only(WITH_STREAMS)
def test_a_replay_defers_its_fault(lib):
    data, ids = lib.put(DATA[:4]), lib.put(IDS % 4)
    gather(data, ids)
    result, replay = lib.capture(lambda: gather(data, ids, check="deferred"))
    replay()
    skatter.synchronize()
    lib.assign(ids, IDS)
    replay()
    with pytest.raises(IndexError, match=EARLIER):
        skatter.synchronize()
    assert_same(lib.get(result), GRAD * 0)


@pytest.mark.skipif(not STAND_INS, reason="it looks inside the emulator")
def test_a_fault_that_is_pending_at_exit_is_printed():
    status, printed = run_in_child("""
import numpy, cuda_libraries, skatter
lib = cuda_libraries.load("cupy", emulated=True)
def run():
    for device in (0, 1):
        skatter.gather(lib.put(numpy.ones(3), device), [device + 3], check="deferred")
run()
""")
    line = (
        "skatter: an earlier call on cuda:{} failed: index[0] is {}, outside the valid range [0, 3)"
    )
    assert (status, printed.splitlines()) == (0, [line.format(0, 3), line.format(1, 4)])
