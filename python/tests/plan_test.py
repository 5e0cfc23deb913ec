"""skatter.Plan."""

import copy
import pickle

import numpy as np
import pytest
from support import assert_same

from skatter import Plan, gather, segment_reduce


def test_offsets_and_order():
    plan = Plan([2, 9, 0, 2, -1, 0], 4, out_of_range="drop")
    assert_same(plan.offsets, [0, 2, 2, 4, 4], np.int32)
    assert_same(plan.order, [2, 5, 0, 3, 1, 4], np.int32)
    assert repr(plan) == "<skatter.Plan of 6 entries in 4 segments>"


def test_an_empty_plan():
    plan = Plan([], 0)
    assert_same(plan.offsets, [0], np.int32)
    assert_same(plan.order, [], np.int32)


@pytest.mark.parametrize("name", ["offsets", "order"])
def test_a_plan_is_immutable(name):
    plan = Plan([1, 0], 2)
    with pytest.raises(ValueError, match="read-only"):
        getattr(plan, name)[0] = 5
    with pytest.raises(ValueError, match="WRITEABLE"):
        getattr(plan, name).flags.writeable = True
    with pytest.raises(AttributeError):
        setattr(plan, name, [0, 1])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_plan_is_built_exactly_once():
    plan = Plan([1, 0], 2)
    with pytest.raises(TypeError):
        plan.__init__([0, 1], 2)
    assert_same(plan.order, [1, 0], np.int32)
    with pytest.raises(ValueError, match="ids is a Plan that was never built"):
        segment_reduce([1], Plan.__new__(Plan))


def test_the_arrays_keep_the_plan_alive():
    assert isinstance(Plan([1, 0], 2).order.base, Plan)
    assert isinstance(Plan([1, 0], 2).offsets.base, Plan)


def test_a_plan_does_not_follow_its_ids():
    ids = np.array([1, 0, 1], np.int32)
    plan = Plan(ids, 2)
    ids[:] = 0
    assert_same(segment_reduce([1, 2, 4], plan), [2, 5])
    assert_same(segment_reduce([1, 2], offsets=[0, 3], rows=plan), [5])


@pytest.mark.parametrize("reduce", ["sum", "prod", "min", "max", "mean"])
def test_plans_give_the_same_bits(reduce):
    rng = np.random.default_rng(0)
    data = rng.uniform(0.9, 1.1, (50, 9)).astype(np.float32)
    ids, rows = rng.integers(0, 5, 3000), rng.integers(0, 50, 3000)
    expected = segment_reduce(data, ids, rows=rows, reduce=reduce)
    assert_same(segment_reduce(data, Plan(ids, 5), rows=Plan(rows, 50), reduce=reduce), expected)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize(
    ("ids", "num_segments", "options"),
    [
        ([2, 0, 2], 4, {}),
        ([2, 9, 0, -1, -7], 3, {"wrap_negative": True, "out_of_range": "drop"}),
        ([9, -1, 1], 3, {"out_of_range": "clamp"}),
        ([5], 0, {"out_of_range": "drop"}),
        ([], 0, {}),
    ],
)
def test_a_plan_survives_pickling(ids, num_segments, options, protocol):
    plan = Plan(ids, num_segments, **options)
    loaded = pickle.loads(pickle.dumps(plan, protocol))
    assert_same(loaded.offsets, plan.offsets)
    assert_same(loaded.order, plan.order)
    table = np.arange(1, num_segments + 1)
    assert_same(gather(table, loaded), gather(table, np.array(ids, int), **options))


def test_a_copy_is_the_plan_itself():
    plan = Plan([1, 0], 2)
    assert copy.copy(plan) is plan
    assert copy.deepcopy({"plan": plan})["plan"] is plan


def test_an_object_may_give_a_plan_that_only_the_call_holds():
    class Graph:
        def __skatter_plan__(self):
            return Plan([1, 0, 1], 2)

    assert_same(segment_reduce([1, 2], Graph(), rows=Graph()), [1, 4])
    assert_same(gather(np.array([5, 7]), Graph()), [7, 5, 7])
    Graph.__skatter_plan__ = lambda self: [0]
    with pytest.raises(TypeError, match=r"index.* did not return a skatter\.Plan"):
        gather([1], Graph())


def test_its_own_index_options_apply():
    plan = Plan([0, -1], 2, out_of_range="drop")
    assert_same(segment_reduce([1, 2], plan, wrap_negative=True), [1, 0])


def test_a_bad_index_is_found_when_it_is_built():
    with pytest.raises(IndexError, match="ids"):
        Plan([0, 2], 2)
    with pytest.raises(ValueError, match="ids"):
        Plan([1, 0], 2, ids_sorted=True)
    with pytest.raises(ValueError, match="num_segments"):
        Plan([], -1)


@pytest.mark.parametrize("num_segments", [0, 3])
def test_another_number_of_segments_is_refused(num_segments):
    with pytest.raises(ValueError, match="num_segments"):
        segment_reduce([1, 2], Plan([0, 1], 2), num_segments=num_segments)


def test_another_extent_is_refused():
    with pytest.raises(ValueError, match="ids"):
        segment_reduce([1, 2, 4], Plan([0, 1], 2))
    with pytest.raises(ValueError, match="rows"):
        segment_reduce([1, 2, 4], [0, 0], rows=Plan([0, 1], 2))
