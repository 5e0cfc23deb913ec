"""Calls with `out`, which obey autograd's rules and write nothing if they fail."""

import pytest
import torch
from calls import assert_same, with_grad
from torch.autograd import gradcheck, gradgradcheck

import skatter.torch as sk


@pytest.mark.parametrize("reduce", ["assign", "sum", "mean", "max", "prod"])
def test_in_place_on_a_view(reduce):
    def update(table, updates):
        table = table * 1
        view = table[:, 1:]
        assert sk.scatter(view, [2, 0, 2], updates, reduce=reduce, out=view) is view
        return table

    inputs = with_grad(
        [torch.rand(3, 3, dtype=torch.float64), torch.rand(3, 2, dtype=torch.float64)]
    )
    assert_same(
        update(*inputs)[:, 1:], sk.scatter(inputs[0][:, 1:], [2, 0, 2], inputs[1], reduce=reduce)
    )
    assert gradcheck(update, inputs, check_forward_ad=True)
    assert gradgradcheck(update, inputs)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_in_place_bumps_the_version(requires_grad):
    saved = torch.ones(2)
    loss = (saved * torch.ones(2, requires_grad=True)).sum()
    sk.scatter(saved, [0], torch.ones(1, requires_grad=requires_grad), out=saved)
    assert saved.requires_grad == requires_grad
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_a_leaf_changes_only_without_grad(reduce):
    leaf = torch.nn.Parameter(torch.zeros(2))
    for target in [leaf, leaf[:1]]:
        with pytest.raises(RuntimeError, match="leaf"):
            sk.scatter(target, [0], 5, reduce=reduce, out=target)
    assert leaf.tolist() == [0, 0]
    with torch.no_grad():
        assert sk.scatter(leaf, [0], 5, reduce=reduce, out=leaf) is leaf
    assert leaf.tolist() == [5, 0]


def test_a_failed_call_leaves_values_and_history():
    table = torch.ones(2, requires_grad=True) * 2
    history = table.grad_fn
    with pytest.raises(IndexError):
        sk.scatter(table, [0, 2], 5, out=table)
    assert (table.tolist(), table.grad_fn) == ([2, 2], history)


def test_out_joins_the_graph():
    x = torch.tensor([1.0, 5, 2], requires_grad=True)
    out = (torch.empty(1), torch.empty(1, dtype=torch.int64))
    assert sk.segment_reduce(x, [0, 0, 0], reduce="max", return_arg=True, out=out) is out
    assert (out[1].tolist(), torch.autograd.grad(out[0], x)[0].tolist()) == ([1], [0, 1, 0])
    with pytest.raises(ValueError, match=r"out must have shape \(1,\)"):
        sk.gather(x, [0], out=torch.empty(2))
    with pytest.raises(TypeError, match="out must be a tensor of"):
        sk.gather(x, [0], out=torch.empty(1).double())


@pytest.mark.parametrize("reduce", ["sum", "max", "prod"])
def test_target_and_out_may_be_two_objects_for_one_view(reduce):
    def update(table, updates):
        table = table * 1
        sk.scatter(table[0], [2, 0, 2], updates, reduce=reduce, out=table[0])
        return table

    table = torch.tensor([[1.0, 2, 3], [4, 5, 6]], dtype=torch.float64)
    updates = torch.tensor([7, 0.5, 2], dtype=torch.float64)
    assert gradcheck(update, with_grad([table, updates]), check_forward_ad=True)


def test_a_linear_update_of_such_a_view_never_copies_the_table(monkeypatch):
    monkeypatch.delattr(sk._out, "_compute_and_copy")
    table, updates = torch.zeros(2, 3), torch.ones(1, requires_grad=True)
    sk.scatter(table[1], [2], updates, out=table[1])
    assert torch.autograd.grad((table * 3).sum(), updates)[0].tolist() == [3]


def test_the_same_memory_with_another_history_is_not_in_place():
    leaf = torch.ones(2, requires_grad=True)
    table = leaf * 1
    sk.scatter(table.detach(), [0], 1, reduce="sum", out=table)
    assert table.tolist() == [2, 1]
    assert torch.autograd.grad(table.sum(), leaf)[0].tolist() == [0, 0]


def view_without_grad(table):
    with torch.no_grad():
        return table[0]


@pytest.mark.parametrize(
    "view", [lambda x: x.unbind()[0], lambda x: x.split(1)[0], view_without_grad]
)
@pytest.mark.parametrize("reduce", ["sum", "max"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_view_that_autograd_refuses_is_not_written(view, reduce, requires_grad):
    table = torch.zeros(2, 2, requires_grad=requires_grad) * 1
    out = view(table)
    with pytest.raises(RuntimeError, match="view"):
        sk.scatter(out, [0], torch.ones(1, requires_grad=True), reduce=reduce, out=out)
    assert (table.count_nonzero(), table._version) == (0, 0)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_an_inference_tensor_changes_only_in_inference_mode(requires_grad):
    updates = torch.ones(1, requires_grad=requires_grad)
    with torch.inference_mode():
        table = torch.zeros(2)
        sk.scatter(table, [1], updates, out=table)
    with pytest.raises(RuntimeError, match="inference"):
        sk.scatter(table, [0], updates, out=table)
    assert table.tolist() == [0, 1]


def test_an_index_that_autograd_cannot_save_writes_nothing():
    with torch.inference_mode():
        index = torch.tensor([0])
    table = torch.zeros(2)
    with pytest.raises(RuntimeError, match="Inference tensors cannot be saved"):
        sk.scatter(table, index, torch.ones(1, requires_grad=True), out=table)
    assert table.tolist() == [0, 0]


def test_one_gradient_is_not_written_if_the_other_cannot_be():
    out = (torch.zeros(2), torch.zeros(1, requires_grad=True))
    with pytest.raises(RuntimeError, match="leaf"):
        sk.scatter_backward(torch.ones(2), torch.ones(2), [0], torch.ones(1), out=out)
    assert out[0].tolist() == [0, 0]


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, out: sk.scatter(out, [0, 2], x, out=out),
        lambda x, out: sk.scatter(out, [0, 2], x, reduce="max", out=out),
        lambda x, out: sk.gather(x, [0, 2], out=out),
        lambda x, out: sk.segment_reduce(x, [0, 2], num_segments=2, out=out),
    ],
)
def test_a_failed_call_leaves_the_version(call, requires_grad):
    saved, leaf = torch.full((2,), 3.0), torch.ones(2, requires_grad=True)
    loss = (saved * leaf).sum()
    with pytest.raises(IndexError):
        call(torch.ones(2, requires_grad=requires_grad), saved)
    assert torch.autograd.grad(loss, leaf)[0].tolist() == [3, 3]
