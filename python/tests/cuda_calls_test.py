"""Each function takes the CUDA arrays of each library, and gives the CPU's results."""

import cuda_stand_ins as stand_ins
import ml_dtypes
import numpy as np
import pytest
from cuda_cases import (
    CALLS,
    DATA,
    GRAD,
    IDS,
    SUMS,
    assert_as_on_cpu,
    assert_runs_as_on_cpu,
    bind,
    on_cpu,
)
from cuda_libraries import Bare
from cuda_support import MUTABLE, WITH_STREAMS, emulated_only, only
from support import DTYPES, assert_same

import skatter
from skatter import Plan, gather, scatter, segment_reduce, transpose

pytest_plugins = ["cuda_fixtures"]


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
