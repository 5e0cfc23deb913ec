"""Where a call's memory on a GPU comes from, and how long it lives."""

import gc
import sys
import time
import weakref

import pytest
from cuda_cases import (
    DATA,
    GRAD,
    IDS,
    SUMS,
)
from cuda_libraries import Bare
from cuda_support import STAND_INS, emulated_only, only, run_in_child
from support import assert_same

from skatter import Plan, gather, segment_reduce, transpose, unique

pytest_plugins = ["cuda_fixtures"]


@emulated_only
@only(["torch"])
def test_a_workspace_is_no_tensor_for_the_deterministic_mode_to_fill(lib, monkeypatch):
    data, ids, out = lib.put(GRAD), lib.put(IDS), lib.put(SUMS * 0)
    monkeypatch.setattr(sys.modules["torch"], "empty", None)
    segment_reduce(data, Plan(ids, 5), out=out)
    assert_same(lib.get(out), segment_reduce(GRAD, IDS))


@pytest.mark.parametrize("check", [True, False])
def test_nothing_is_leaked(lib, check):
    data, ids = lib.put(DATA), lib.put(IDS)

    def state():
        gc.collect()
        lib.synchronize()
        gather(data, [0])  # It releases what the calls before it have kept.
        return lib.memory_in_use(), sys.getrefcount(data), sys.getrefcount(ids)

    before = state()
    segment_reduce(data, Plan(ids, 5, check=check), weights=[1] * 6, check=check)
    unique(ids, return_counts=True)
    with pytest.raises(IndexError):
        gather(data[:2], ids)
    assert state() == before


@emulated_only
@only(["jax", "unknown"])
def test_an_input_is_kept_until_the_work_is_done_and_no_longer(lib):
    data = lib.put(DATA)
    memory = weakref.ref(getattr(data, "array", data).ghost)
    result = transpose(data)
    del data
    assert memory() is not None
    assert_same(lib.get(result), DATA.T)
    time.sleep(0)  # Python makes its pending calls when it next takes the GIL.
    assert memory() is None


@pytest.mark.parametrize("name", ["jax", "unknown"])
def test_a_result_outlives_its_consumers_queued_work(load, name):
    lib, cupy = load(name), load("cupy")
    with cupy.side_stream():
        copy = lib.late_copy(gather(lib.put(DATA), IDS.tolist()))
    gather(Bare(cupy.put(GRAD)), IDS.tolist())  # It would take the result's memory, were that free.
    lib.synchronize()
    assert_same(lib.get(copy), DATA[IDS])


@pytest.mark.skipif(not STAND_INS, reason="it needs the emulator to finish work at a chosen time")
def test_work_may_finish_after_python_has():
    code = """
import ctypes, numpy, cuda_libraries, cuda_stand_ins, skatter
skatter.transpose(cuda_libraries.load("jax", emulated=True).put(numpy.ones(3)))
ctypes.CDLL(None).__cxa_atexit(cuda_stand_ins.EMULATOR.cudaDeviceSynchronize, None, None)
"""
    assert run_in_child(code) == (0, "")
