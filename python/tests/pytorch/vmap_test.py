"""vmap gives what a loop would, from one call."""

import itertools

import pytest
import torch
from calls import CALLS, assert_same
from torch.func import grad, vmap
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

import skatter.torch as sk


def stack(results):
    return tree_map(lambda *x: torch.stack(x), *results)


def batches(call, size):
    """Yields each choice of arguments to batch: the examples, their stack and its in_dims."""
    draws = [[*variables, *indices] for variables, indices in map(call.draw, range(size))]
    for chosen in list(itertools.product([False, True], repeat=len(draws[0])))[1:]:
        examples = [
            [x if own else y for x, y, own in zip(draw, draws[0], chosen, strict=True)]
            for draw in draws
        ]
        columns = zip(zip(*examples, strict=True), chosen, strict=True)
        stacked = [torch.stack(xs, -1) if own else xs[0] for xs, own in columns]
        yield examples, stacked, tuple(-1 if own else None for own in chosen)


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_over_each_choice_of_arguments(call):
    places = tuple(range(len(call.variables)))
    gradients = grad(lambda *x: call.finite(*x).square().sum(), places)
    for examples, stacked, in_dims in batches(call, 3):
        expected = stack([call(*example) for example in examples])
        assert_same(vmap(call, in_dims)(*stacked), expected)
        expected = stack([gradients(*example) for example in examples])
        torch.testing.assert_close(vmap(gradients, in_dims)(*stacked), expected)


@pytest.mark.parametrize("call", [call for call in CALLS if call.indices], ids=str)
def test_nested_over_indices_and_values(call):
    variables = [call.draw(seed)[0] for seed in range(2)]
    indices = [call.draw(seed)[1] for seed in range(3)]
    expected = stack([stack([call(*x, *i) for x in variables]) for i in indices])
    actual = vmap(lambda i: vmap(lambda x: call(*x, *i))(stack(variables)))(stack(indices))
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_the_number_of_operators_does_not_grow_with_the_batch(call):
    class Counter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            self.count += operator.namespace == "skatter"
            return operator(*arguments, **(keywords or {}))

    counts = []
    for size in [2, 9]:
        *_, (_, stacked, in_dims) = batches(call, size)
        with Counter() as counter:
            vmap(call, in_dims)(*stacked)
        counts.append(counter.count)
    assert 1 <= counts[0] == counts[1] <= 3


def test_an_index_is_checked_within_its_own_example():
    data = torch.ones(2)
    with pytest.raises(IndexError, match=r"is 2, outside the valid range \[0, 2\)"):
        vmap(lambda ids: sk.segment_reduce(data, ids, num_segments=2))(
            torch.tensor([[0, 2], [0, 1]])
        )
    with pytest.raises(IndexError, match="is 3, outside"):
        vmap(lambda x: sk.segment_reduce(data, offsets=x))(torch.tensor([[0, 3], [1, 2]]))
    with pytest.raises(ValueError, match="must not decrease"):
        vmap(lambda x: sk.segment_softmax(data, offsets=x))(torch.tensor([[0, 2], [2, 1]]))


def test_the_cost_of_a_batch_does_not_follow_the_largest_id():
    ids = torch.tensor([[10**12, 0], [5, 5]])
    assert vmap(sk.segment_softmax, (None, 0))(torch.ones(2), ids).tolist() == [[1, 1], [0.5, 0.5]]


def test_narrow_coordinates_in_a_batch_that_they_cannot_count():
    indices = torch.zeros(300, 1, 2, dtype=torch.int8)
    assert vmap(sk.sparse_softmax)(indices, torch.ones(300, 1)).tolist() == [[1]] * 300


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_an_empty_batch(call):
    variables, indices = call.draw()
    result = vmap(call.first)(*(x.expand(0, *x.shape) for x in variables + indices))
    assert result.shape == (0, *call.first(*variables, *indices).shape)


def test_a_plan_serves_the_batch():
    plan, weights = sk.Plan(torch.tensor([1, 0, 1]), 2), torch.tensor([[1.0, 2, 3], [4, 5, 6]])
    result = vmap(lambda w: sk.segment_reduce(torch.tensor([1.0, 10]), plan, rows=plan, weights=w))(
        weights
    )
    assert result.tolist() == [[2, 40], [5, 100]]


def test_in_place():
    tables = torch.zeros(2, 3)
    vmap(lambda x, i: sk.scatter(x, i, 1, reduce="sum", out=x))(
        tables, torch.tensor([[0, 0], [1, 2]])
    )
    assert tables.tolist() == [[2, 0, 0], [0, 1, 1]]


def test_what_cannot_be_batched_says_so():
    for function in [sk.unique, lambda ids: sk.Plan(ids, 2).order]:
        with pytest.raises(NotImplementedError, match="cannot be batched"):
            vmap(function)(torch.zeros(2, 2, dtype=torch.int64))


def test_assign_over_indices():
    target = torch.arange(6.0).view(2, 3).expand(3, 2, 3)
    index = torch.tensor([[[0, 1], [1, 1]], [[0, 1], [0, 1]], [[1, 1], [1, 0]]], dtype=torch.int32)
    updates = torch.arange(1.0, 5).view(2, 2, 1).expand(2, 2, 3)
    expected = [[[1] * 3, [4] * 3], [[3] * 3, [4] * 3], [[4] * 3, [3] * 3]]
    assert vmap(sk.scatter, (0, 0, None))(target, index, updates).tolist() == expected


def test_assign_over_updates_and_nested():
    target = torch.tensor([[0.1, 1.0, 2.2], [3.0, 4.3, 5.5]])
    index = torch.tensor([0, 1], dtype=torch.int32)
    updates = torch.tensor([[1.0, 0.1], [1.2, 1.3]])
    expected = torch.tensor([[1, 0.1, 2.2], [1.2, 1.3, 5.5]])
    once = vmap(sk.scatter, (0, None, 0))
    assert_same(once(target, index, updates), expected)
    twice = vmap(once, (0, None, 0))
    assert_same(twice(stack([target] * 2), index, stack([updates] * 2)), stack([expected] * 2))


@pytest.mark.parametrize("function", [sk.segment_reduce, sk.segment_softmax])
def test_batched_ids_are_checked_as_one_example_is(function):
    x, ids = torch.ones(3), torch.tensor([[0, 1, 1], [1, 0, 0]])
    with pytest.raises(TypeError, match="ids has dtype float32"):
        torch.vmap(lambda ids: function(x, ids, num_segments=2))(ids.float())
    with pytest.raises(ValueError, match=r"ids has shape \(2,\)"):
        torch.vmap(lambda ids: function(x, ids, num_segments=2))(ids[:, :2])
