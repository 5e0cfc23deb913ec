"""CUDA arrays of each library, real where there is a GPU, and else played on the emulator."""

import gc
import os
import subprocess
import sys
import time
import weakref

import cuda_libraries
import cuda_stand_ins as stand_ins
import ml_dtypes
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
    assert_runs_as_on_cpu,
    bind,
    call,
    on_cpu,
    results_of,
    unchecked,
)
from cuda_libraries import Bare
from support import DTYPES, assert_same

import skatter
from skatter import Plan, gather, scatter, segment_reduce, transpose, unique

ALL = ["torch", "cupy", "jax", "unknown"]
WITH_STREAMS = ["torch", "cupy"]
MUTABLE = ["torch", "cupy", "unknown"]
STAND_INS = ["emulated"] if stand_ins.IS_EMULATED else []


@pytest.fixture(params=[*STAND_INS, "real"])
def load(request):
    return lambda name: cuda_libraries.load(name, emulated=request.param == "emulated")


@pytest.fixture(params=ALL)
def lib(request, load):
    return load(request.param)


def only(names):
    return pytest.mark.parametrize("lib", names, indirect=True)


def emulated_only(test):
    needs = pytest.mark.skipif(not STAND_INS, reason="it looks inside the emulator")
    return needs(pytest.mark.parametrize("load", ["emulated"], indirect=True)(test))


# ---- Functions and arguments ---------------------------------------------------------------------


def test_the_cases_have_every_function():
    others = {"Plan", "get_num_threads", "set_num_threads", "isa", "kernels"}
    assert {case[0].__name__ for case in CALLS.values()} == set(skatter.__all__) - others


@pytest.mark.parametrize("case", CALLS)
def test_a_function(lib, case):
    assert_as_on_cpu(lib, case, bind(lib, case)())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_dtype(lib, dtype):
    assert_runs_as_on_cpu(lib, segment_reduce, (DATA * 9).astype(dtype), IDS)


@only(["torch", "jax"])
def test_a_dtype_that_is_only_moved(lib):
    assert_runs_as_on_cpu(lib, gather, DATA.astype(ml_dtypes.float8_e4m3fn), IDS)
    with pytest.raises(TypeError, match="the result cannot have the dtype <U1 on a GPU"):
        gather(["a", "b"], lib.put(IDS[1:2]))


@only(MUTABLE)
@pytest.mark.parametrize("case", [case for case in CALLS if not case.startswith("unique")])
def test_out(lib, case):
    out = tuple(None if each is None else lib.put(np.ones_like(each)) for each in on_cpu(case))
    out = out if len(out) > 1 else out[0]
    assert bind(lib, case, out=out)() is out
    assert_as_on_cpu(lib, case, out)


@only(["jax"])
def test_an_immutable_out_is_refused(lib):
    with pytest.raises(ValueError, match=r"out (may be immutable|is read-only)"):
        bind(lib, "gather", out=lib.put(DATA))()


@only(MUTABLE)
def test_in_place_into_a_strided_view(lib):
    table, expected = lib.put(DATA), DATA.copy()
    for whole, put in [(table, lib.put), (expected, np.asarray)]:
        view = whole[1:, ::2]
        scatter(view, put(IDS), put(GRAD)[:, 1:3], reduce="sum", out=view)
    assert_same(lib.get(table), expected)


def test_strided_inputs(lib):
    result = gather(lib.put(DATA)[1:, 1::2], lib.put(IDS)[::2])
    assert_same(lib.get(result), DATA[1:, 1::2][IDS[::2]])


@only(["cupy", "unknown"])
def test_negative_strides(lib):
    result = gather(lib.put(DATA)[::-1, ::-2], lib.put(IDS)[::-1])
    assert_same(lib.get(result), DATA[::-1, ::-2][IDS[::-1]])


def test_lists_and_numbers_beside_arrays(lib):
    assert_runs_as_on_cpu(lib, scatter, DATA, [4, 1], 1.5)
    assert_runs_as_on_cpu(lib, scatter, DATA, np.uint8(3), np.float32(2), reduce="prod")
    assert_runs_as_on_cpu(lib, scatter, DATA.astype(ml_dtypes.bfloat16), [], [1, 2, 3, 4])
    assert_runs_as_on_cpu(lib, segment_reduce, [1, 2, 3, 4, 5, 6], IDS)
    assert_runs_as_on_cpu(lib, gather, DATA, [i % 5 for i in range(601)])
    assert_runs_as_on_cpu(lib, gather, DATA, memoryview(IDS)[::-2])


@pytest.mark.parametrize(
    ("name", "widened"),
    [("torch", "bBhHI"), ("cupy", "bBhHI"), ("jax", "bBhH"), ("unknown", "")],
)
def test_a_narrow_index_is_widened_by_its_library(load, name, widened):
    for code in "bBhHI":
        index = IDS.astype(code)
        if code in widened:
            assert_runs_as_on_cpu(load(name), gather, DATA, index)
        else:
            with pytest.raises(TypeError, match=f"index has dtype {index.dtype}, and on CUDA"):
                assert_runs_as_on_cpu(load(name), gather, DATA, index)


@only(WITH_STREAMS)
def test_a_uint64_past_int64_is_out_of_range(lib):
    index = np.array([1, 2**64 - 1], np.uint64)
    for mode in ["drop", "clamp"]:
        assert_runs_as_on_cpu(lib, gather, DATA, index, wrap_negative=True, out_of_range=mode)
    with pytest.raises(IndexError, match=rf"index\[1\] is {2**64 - 1},"):
        gather(lib.put(DATA), lib.put(index), wrap_negative=True)
    with pytest.raises(IndexError, match=rf"indices\[0, 1\] is {2**64 - 1},"):
        skatter.sparse_softmax(lib.put(index[None]), [1.0])


@only(["torch", "cupy", "jax"])
def test_bool_ids_and_an_empty_index_of_floats(lib):
    assert_runs_as_on_cpu(lib, segment_reduce, DATA, np.arange(len(DATA)) % 2 == 0)
    assert_runs_as_on_cpu(lib, gather, DATA, np.zeros(0, np.float32))


def test_a_plan_is_pickled_as_ids_of_its_library(lib):
    plan = Plan(lib.put(np.array([2, -1, 0], np.int32)), 3, out_of_range="drop", check=False)
    rebuild, (ids, num_segments) = plan.__reduce__()
    assert_same(lib.get(ids), [2, 3, 0], np.int32)
    assert_same(lib.get(rebuild(ids, num_segments).order), [2, 0, 1], np.int32)
    failed = Plan(lib.put(np.array([7], np.int32)), 3, check=False)
    with pytest.raises(ValueError, match="a plan whose build met a fault"):
        failed.__reduce__()


@only(["torch"])
def test_a_tensor_that_requires_a_gradient_is_refused(lib):
    data = lib.put(DATA)
    data.requires_grad = True
    with pytest.raises(ValueError, match=r"data cannot be shared through DLPack: .*detach"):
        transpose(data)


@emulated_only
@only(["cupy"])
def test_managed_memory(lib):
    data = lib.put(DATA)
    data.device_type = stand_ins.DL_CUDA_MANAGED
    assert_same(lib.get(gather(data, lib.put(IDS))), DATA[IDS])


@only(["cupy"])
def test_a_library_without_from_dlpack_gets_an_exporter(lib):
    result = transpose(transpose(Bare(lib.put(DATA))))
    assert result.__dlpack_device__() == (stand_ins.DL_CUDA, 0)
    assert_same(lib.get(lib.from_dlpack(result)), DATA)
    for request in [{"copy": True}, {"dl_device": (1, 0)}]:
        with pytest.raises(BufferError, match="can be shared, but not copied"):
            result.__dlpack__(**request)


# ---- Plans ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("check", [True, False])
def test_a_plan(lib, check):
    options = {"num_segments": 4, "out_of_range": "drop"}
    plan, cpu_plan = Plan(lib.put(IDS), check=check, **options), Plan(IDS, **options)
    assert_same(lib.get(segment_reduce(lib.put(DATA), plan)), SUMS[:4])
    assert_same(lib.get(gather([1, 2, 3, 4], plan)), gather([1, 2, 3, 4], cpu_plan))
    for actual, expected in [(plan.offsets, cpu_plan.offsets), (plan.order, cpu_plan.order)]:
        assert isinstance(actual, lib.array_type)
        assert_same(lib.get(actual), expected)


@only(WITH_STREAMS)
def test_a_plan_is_immutable(lib):
    plan = Plan(lib.put(IDS), 5)
    lib.assign(plan.order, np.zeros(6, np.int32))
    assert_same(lib.get(plan.order), Plan(IDS, 5).order)


def test_an_unchecked_plan_that_failed_fails_its_calls(lib):
    plan = Plan(lib.put(IDS), 3, check=False)
    with pytest.raises(ValueError, match="plan"):
        segment_reduce(lib.put(DATA), plan)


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


def test_num_segments_is_not_inferred_unchecked(lib):
    with pytest.raises(ValueError, match="with check=False; pass num_segments"):
        bind(lib, "infer", check=False)()


# ---- Streams -------------------------------------------------------------------------------------


@emulated_only
@pytest.mark.parametrize("case", NEVER_WAITING)
def test_an_unchecked_call_never_waits(lib, case):
    run = bind(lib, case, **unchecked(case))
    # This copy comes before any later work on the legacy stream, and runs only if the host waits.
    source, has_run = stand_ins.Tensor.empty((1,), np.int8, 0), np.zeros(1, np.int8)
    source.set(np.ones(1))
    stand_ins.cuda("MemcpyAsync", has_run.ctypes.data, source.data_ptr(), 1, 4, None)
    run()  # Nor does dropping a result wait.
    result = run()
    waited = has_run[0]
    lib.synchronize()
    assert (waited, has_run[0]) == (0, 1)
    assert_as_on_cpu(lib, case, result)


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


# ---- Graphs --------------------------------------------------------------------------------------


@only(WITH_STREAMS)
@pytest.mark.parametrize("case", NEVER_WAITING)
def test_a_function_is_captured(lib, case):
    run = bind(lib, case, **unchecked(case))
    run()  # CUDA loads a kernel at its first launch.
    result, replay = lib.capture(run)
    replay()
    assert_as_on_cpu(lib, case, result)


@only(WITH_STREAMS)
def test_a_replay_reads_new_values(lib):
    ids = lib.put(np.array([0, 0, 1]))
    old_plan = Plan(ids, 3, check=False)

    def run():
        groupings = [ids, Plan(ids, 3, check=False), old_plan]
        sums = [segment_reduce([1, 2, 4], each, num_segments=3, check=False) for each in groupings]
        return sums, groupings

    run()
    (sums, _plans), replay = lib.capture(run)
    for values, expected in [([0, 0, 1], [3, 4, 0]), ([2, 1, 2], [0, 2, 5])]:
        lib.assign(ids, np.array(values))
        replay()
        assert [lib.get(each).tolist() for each in sums] == [expected, expected, [3, 4, 0]]


@only(WITH_STREAMS)
def test_what_cannot_be_captured_leaves_the_capture_intact(lib, load):
    other = load("cupy" if lib is load("torch") else "torch")
    data, ids, foreign = lib.put(DATA), lib.put(IDS), other.put(IDS)
    transpose(data)

    def run():
        for attempt, message in [
            (lambda: gather(data, ids), "being captured; pass check=False"),
            (lambda: Plan(ids, 5), "being captured; pass check=False"),
            (lambda: segment_reduce(data, ids, check=False), "being captured; pass num_segments"),
            (lambda: unique(ids), "being captured; pass padded=True"),
            (lambda: gather(data, foreign, check=False), "index is of another library"),
            (lambda: gather(foreign, ids, check=False), "index is of another library"),
        ]:
            with pytest.raises(ValueError, match=message):
                attempt()
        return transpose(data)

    result, replay = lib.capture(run)
    replay()
    assert_same(lib.get(result), DATA.T)


@only(["cupy"])
def test_a_graph_is_given_no_temporary_from_cupys_pool(lib):
    data, narrow = lib.put(DATA), lib.put(IDS.astype(np.int8))

    def run():
        with pytest.raises(TypeError, match="index has dtype int8"):
            gather(data, narrow, check=False)
        return transpose(data)

    lib.capture(run)


# ---- Lifetimes -----------------------------------------------------------------------------------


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
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
