"""A call is ordered with the work of each library, on whichever stream and device that is."""

import sys

import cuda_libraries
import cuda_stand_ins as stand_ins
import pytest
from cuda_cases import (
    DATA,
    GRAD,
    IDS,
    SUMS,
    assert_as_on_cpu,
    bind,
    results_of,
)
from cuda_support import ALL, WITH_STREAMS, emulated_only, only
from support import assert_same

from skatter import Plan, gather, segment_reduce, transpose

pytest_plugins = ["cuda_fixtures"]


@emulated_only
@only(["torch"])
def test_dlpacks_table_takes_the_place_of_every_method(lib, monkeypatch):
    monkeypatch.setattr(sys.modules["torch"].cuda, "current_stream", None)
    exchanging = cuda_libraries.Emulated(stand_ins.ExchangingTensor)
    with lib.side_stream():
        data, out = exchanging.late_copy(exchanging.put(DATA)), exchanging.put(GRAD)
        gather(data, exchanging.put(IDS), check=False, out=out)
        assert_same(lib.get(out), DATA[IDS])


@only([*WITH_STREAMS, "unknown"])
@pytest.mark.parametrize("check", [True, False])
def test_a_side_stream(lib, check):
    with lib.side_stream():
        data = lib.late_copy(lib.put(DATA))
        result = segment_reduce(data, IDS.tolist(), num_segments=5, check=check)
        assert_same(lib.get(result), SUMS)


@pytest.mark.parametrize("guest", ALL)
@only(WITH_STREAMS)
def test_a_call_waits_for_another_library(lib, load, guest):
    other = load(guest)
    with lib.side_stream():
        data = lib.put(DATA)
        result = gather(data, other.late_copy(other.put(IDS)), check=False)
        assert isinstance(result, lib.array_type)
        other.get(other.put(IDS * 0))  # It would take the index's memory, were that free.
        assert_same(lib.get(result), DATA[IDS])


@pytest.mark.parametrize("leader", ["cupy", "jax"])
@only(["torch"])
def test_another_library_waits_for_a_call(lib, load, leader):
    other = load(leader)
    with lib.side_stream():
        ids, out = lib.put(IDS), lib.put(GRAD)
        gather(other.late_copy(other.put(DATA)), ids, check=False, out=out)
        lib.assign(ids, IDS * 0)
        assert_same(lib.get(out), DATA[IDS])


@only(["unknown"])
def test_an_out_whose_stream_is_unknown_is_waited_for(lib):
    with lib.side_stream():
        out = lib.put(DATA.T * 0)
        transpose(lib.late_copy(lib.put(DATA)), out=out)
        assert_same(lib.get(out), DATA.T)


@only(WITH_STREAMS)
def test_a_plan_on_another_stream(lib):
    with lib.side_stream():
        plan = Plan(lib.late_copy(lib.put(IDS)), 5, check=False)
        with lib.side_stream():
            assert_same(lib.get(plan.order), Plan(IDS, 5).order)
        plan = Plan(lib.late_copy(lib.put(IDS)), 5, check=False)
        with lib.side_stream():
            result = segment_reduce(lib.late_copy(lib.put(DATA)), plan, check=False)
        Plan(lib.put(IDS * 0), 5)
        del plan
        Plan(lib.put(IDS * 0), 5)  # It would take the first one's memory, were that free.
    lib.synchronize()
    assert_same(lib.get(result), SUMS)


def test_a_second_device(lib):
    if lib.devices < 2:
        pytest.skip("there is one GPU")
    for case in ["aggregate", "unique"]:
        returned = bind(lib, case, device=1)()
        assert results_of(returned)[0].__dlpack_device__() == (stand_ins.DL_CUDA, 1)
        assert_as_on_cpu(lib, case, returned)
    assert Plan(lib.put(IDS, 1), 5).order.__dlpack_device__() == (stand_ins.DL_CUDA, 1)
    with pytest.raises(ValueError, match="index is on cuda:1, but data is on cuda:0"):
        gather(lib.put(DATA), lib.put(IDS, 1))
    if stand_ins.IS_EMULATED:
        assert stand_ins.made("GetDevice") == 0
