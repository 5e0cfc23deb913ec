"""skatter.torch.Plan: in calls, saved, and moved."""

import copy
import io
import pickle
from pathlib import Path

import pytest
import torch
from calls import assert_same

import skatter
import skatter.torch as sk

# The first release wrote these files, of
# Plan(tensor([2, -1, 7, 0]), 3, wrap_negative=True, out_of_range="drop"). Never write them again.
SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(
    "make", [sk.Plan, skatter.Plan, lambda *a, **k: copy.deepcopy(sk.Plan(*a, **k))]
)
def test_a_plan_brings_its_own_options(make):
    ids = torch.tensor([2, -1, 7, 0])
    lenient = {"wrap_negative": True, "out_of_range": "drop"}
    plan = make(ids, 3, **lenient)
    assert plan.offsets.tolist() == [0, 1, 1, 3]
    assert plan.order.tolist() == [3, 0, 1, 2]

    def model(x, index, **options):
        scores = sk.segment_softmax(
            sk.gather(x, index, **options), index, num_segments=3, **options
        )
        sums = sk.segment_reduce(x, index, rows=index, weights=scores, num_segments=3, **options)
        return sk.scatter(sums, index, scores, reduce="max", **options)

    x = torch.tensor([1.0, 2.0, 4.0])
    assert_same(model(x, plan), model(x, ids, **lenient))
    assert_same(
        torch.func.jacrev(model)(x, plan), torch.func.jacrev(lambda x: model(x, ids, **lenient))(x)
    )
    with pytest.raises(ValueError, match="plan for 3 segments"):
        sk.gather(torch.ones(4, requires_grad=True), plan)


def test_autograd_builds_no_plan_again(monkeypatch):
    plan = sk.Plan(torch.tensor([1, 0, 1]), 2)
    x = torch.ones(3, requires_grad=True)
    total = sk.segment_reduce(x, plan).sum()
    del plan
    monkeypatch.setattr(skatter, "Plan", None)
    total.backward()
    assert x.grad.tolist() == [1, 1, 1]


def test_a_plan_keeps_no_reference_to_its_ids():
    ids = torch.tensor([1, 0, 1])
    plan = sk.Plan(ids, 2)
    ids.zero_()
    assert torch.vmap(lambda x: sk.gather(x, plan, batch_dims=0))(torch.eye(2)).tolist() == [
        [0, 1, 0],
        [1, 0, 1],
    ]
    assert copy.deepcopy(plan).offsets.tolist() == [0, 1, 3]


def saved_and_loaded():
    file = io.BytesIO()
    torch.save(
        sk.Plan(torch.tensor([2, -1, 7, 0]), 3, wrap_negative=True, out_of_range="drop"), file
    )
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize(
    "load",
    [
        saved_and_loaded,
        lambda: pickle.loads((SAVED / "plan.pickle").read_bytes()),
        lambda: torch.load(SAVED / "plan.pt", weights_only=True)["plan"],
    ],
)
def test_a_saved_plan_opens(load):
    plan = load()
    assert (plan.offsets.tolist(), plan.order.tolist()) == ([0, 1, 1, 3], [3, 0, 1, 2])
    assert sk.gather(torch.tensor([1.0, 2, 4]), plan).tolist() == [4, 4, 0, 1]


def test_a_plan_moves_to_another_device():
    plan = sk.Plan(torch.tensor([1, 0, 1]), 2)
    assert plan.to("cpu") is plan
    moved = plan.to("meta")
    assert (plan.device.type, moved.device.type) == ("cpu", "meta")
    assert sk.segment_reduce(torch.ones(3, 5, device="meta"), moved).shape == (2, 5)
    with pytest.raises(ValueError, match="ids is on meta"):
        sk.segment_reduce(torch.ones(3), moved)


def test_a_plan_serves_plain_skatter():
    plan = sk.Plan(torch.tensor([1, 0, 1]), 2)
    assert skatter.segment_reduce([1, 2, 4], plan).tolist() == [2, 5]
