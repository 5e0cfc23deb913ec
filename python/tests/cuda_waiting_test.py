"""Which calls make the host wait for a GPU. Those that do not can be captured in a graph."""

import cuda_stand_ins as stand_ins
import numpy as np
import pytest
from cuda_cases import (
    DATA,
    IDS,
    NEVER_WAITING,
    TUPLES,
    assert_as_on_cpu,
    bind,
    unchecked,
)
from cuda_support import WITH_STREAMS, emulated_only, only
from support import assert_same

import skatter
from skatter import Plan, gather, scatter, segment_reduce, transpose, unique

pytest_plugins = ["cuda_fixtures"]


# ---- Waiting -------------------------------------------------------------------------------------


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
