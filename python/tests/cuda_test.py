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
    others = {"Plan", "get_num_threads", "set_num_threads", "isa", "kernels", "synchronize"}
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


def run_in_child(code):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    return ended.returncode, ended.stderr.decode()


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


# ---- Streams -------------------------------------------------------------------------------------


def waits(lib, run):
    """Returns whether the host waits in run(), and what that returns."""
    # This copy comes before any later work on the legacy stream, and runs only if the host waits.
    source, has_run = stand_ins.Tensor.empty((1,), np.int8, 0), np.zeros(1, np.int8)
    source.set(np.ones(1))
    stand_ins.cuda("MemcpyAsync", has_run.ctypes.data, source.data_ptr(), 1, 4, None)
    run()  # Nor does dropping a result wait.
    result = run()
    waited = bool(has_run[0])
    lib.synchronize()
    assert has_run[0] == 1
    return waited, result


@emulated_only
@pytest.mark.parametrize("check", [False, "deferred"])
@pytest.mark.parametrize("case", NEVER_WAITING)
def test_an_unchecked_call_never_waits(lib, case, check):
    waited, result = waits(lib, bind(lib, case, **unchecked(case, check)))
    assert not waited
    assert_as_on_cpu(lib, case, result)


def training_step(data, targets, sources):
    """Attention over a graph, forwards and backwards, with default arguments."""
    scores = skatter.gather_dot(data, data, targets, sources)
    shares = skatter.segment_softmax(scores, targets)
    result = segment_reduce(data, targets, rows=sources, weights=shares)
    by_data, by_shares = skatter.segment_reduce_backward(
        result, data, targets, rows=sources, weights=shares
    )
    by_scores = skatter.segment_softmax_backward(by_shares, shares, targets)
    messages = gather(data, sources)
    # CuPy would hand the memory of a dropped array out again, although a graph still uses it.
    return (
        *(scores, shares, result, by_data, by_shares, by_scores, messages),
        *skatter.gather_dot_backward(by_scores, data, data, targets, sources),
        skatter.gather_backward(messages, data, sources),
        skatter.segment_reduce_backward(data, messages, targets)[0],
        *skatter.scatter_backward(data, data, targets, messages, reduce="max"),
        scatter(data, targets, messages, reduce="sum"),
    )


def assert_is_the_cpus_step(lib, results):
    expected = training_step(DATA, Plan(IDS, 6), Plan(TUPLES[:, 0], 6))
    for actual, wanted in zip(results, expected, strict=True):
        assert_same(lib.get(actual), wanted)


def step_with_plans(lib):
    inputs = lib.put(DATA), Plan(lib.put(IDS), 6), Plan(lib.put(TUPLES[:, 0]), 6)
    return lambda: training_step(*inputs)


@emulated_only
@only(WITH_STREAMS)
def test_a_checked_call_waits_only_if_it_can_fault(lib):
    assert waits(lib, bind(lib, "gather"))[0]
    for rule in ["drop", "clamp"]:
        for case in ["gather", "scatter", "segment_softmax", "segment_reduce_backward"]:
            assert not waits(lib, bind(lib, case, out_of_range=rule))[0], (case, rule)
    data, ids = lib.put(DATA), lib.put(IDS)
    assert not waits(lib, lambda: gather(data, Plan(ids, 6, out_of_range="drop")))[0]
    unsure = Plan(ids, 6, check="deferred")
    assert waits(lib, lambda: gather(data, unsure))[0]
    waited, results = waits(lib, step_with_plans(lib))
    assert not waited
    assert_is_the_cpus_step(lib, results)


@only(WITH_STREAMS)
def test_a_step_with_plans_is_captured_with_default_arguments(lib):
    step = step_with_plans(lib)
    step()  # CUDA loads a kernel at its first launch.
    results, replay = lib.capture(step)
    replay()
    assert_is_the_cpus_step(lib, results)


@emulated_only
@only(["torch"])
def test_dlpacks_table_takes_the_place_of_every_method(lib, monkeypatch):
    monkeypatch.setattr(sys.modules["torch"].cuda, "current_stream", None)
    exchanging = cuda_libraries.Emulated(stand_ins.ExchangingTensor)
    with lib.side_stream():
        data, out = exchanging.late_copy(exchanging.put(DATA)), exchanging.put(GRAD)
        gather(data, exchanging.put(IDS), check=False, out=out)
        assert_same(lib.get(out), DATA[IDS])


@emulated_only
@only(["torch"])
def test_a_workspace_is_no_tensor_for_the_deterministic_mode_to_fill(lib, monkeypatch):
    data, ids, out = lib.put(GRAD), lib.put(IDS), lib.put(SUMS * 0)
    monkeypatch.setattr(sys.modules["torch"], "empty", None)
    segment_reduce(data, Plan(ids, 5), out=out)
    assert_same(lib.get(out), segment_reduce(GRAD, IDS))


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
            (lambda: gather(data, ids), "being captured; pass check='deferred'"),
            (lambda: Plan(ids, 5), "being captured; pass check='deferred'"),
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
    assert run_in_child(code) == (0, "")
