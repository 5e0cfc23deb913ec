"""An argument means the same, and a bad one raises the same, however the call is made."""

import numpy as np
import pytest
import torch
from calls import CALLS, assert_same, with_grad
from torch.fx.experimental.proxy_tensor import make_fx

import skatter
import skatter.torch as sk


def eager(function, x):
    return function(x)


def with_gradient(function, x):
    return function(x.clone().requires_grad_(x.is_floating_point())).detach()


def forward_mode(function, x):
    return torch.func.jvp(function, (x,), (x,))[0] if x.is_floating_point() else function(x)


def batched(function, x):
    return torch.vmap(function)(x[None])[0]


def traced(function, x):
    return make_fx(function)(x)(x)


def functionalized(function, x):
    return torch.func.functionalize(function)(x)


on_every_path = pytest.mark.parametrize(
    "path", [eager, with_gradient, forward_mode, batched, traced, functionalized]
)

NUMBERS = [
    *(-1e9, 65519.9, 65520, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, 2**-25 + 2**-60, -1e-30),
    *(3.4028235e38, 3.5e38, 10**400, 2**63 - 1, 2**64 - 1, -1, 0.5, 2.0, True, 1j, 1 + 0j),
    *(float("inf"), float("nan"), "1", None),
]


@on_every_path
@pytest.mark.parametrize(
    "dtype",
    [torch.float16, torch.bfloat16, torch.float32, torch.complex64, torch.int64, torch.uint8],
)
def test_numbers_are_converted_as_in_plain_skatter(path, dtype):
    def outcome(function):
        try:
            return function().view(torch.uint8).tolist()
        except (TypeError, ValueError) as error:
            return type(error)

    calls = [
        lambda module, x, number: module.scatter(x, [0], number),
        lambda module, x, number: module.scatter(x, [0], [number]),
        lambda module, x, number: module.segment_reduce(x, [1], empty_value=number),
    ]
    x = torch.ones(1, dtype=dtype)
    for call in calls:
        for number in NUMBERS:
            expected = outcome(lambda: call(skatter, x, number))  # noqa: B023
            assert outcome(lambda: path(lambda x: call(sk, x, number), x)) == expected, number  # noqa: B023


@on_every_path
def test_numpys_arrays_and_scalars(path):
    def function(x):
        return sk.segment_reduce(
            x,
            np.array([0, 0, -1])[::-1],
            weights=np.array([1, 2, 3], np.float32),
            num_segments=np.int64(3),
            axis=np.int32(0),
            wrap_negative=np.True_,
            empty_value=np.float64(7),
        )

    assert path(function, torch.ones(3)).tolist() == [5, 7, 1]
    with pytest.raises(TypeError, match="float64"):
        path(lambda x: sk.scatter(x, [0], np.ones(1)), torch.ones(3))


@on_every_path
@pytest.mark.parametrize(
    "keywords", [{"axis": 0.0}, {"num_segments": 2.0}, {"reduce": None}, {"wrap_negative": "no"}]
)
def test_an_option_of_the_wrong_type(path, keywords):
    with pytest.raises(TypeError, match=next(iter(keywords))):
        path(lambda x: sk.segment_reduce(x, [0, 1], **keywords), torch.ones(2))


@on_every_path
def test_uint64_indices_and_bool_ids(path):
    x, index = torch.tensor([1.0, 2, 4]), torch.tensor([2, 2**64 - 1, 0], dtype=torch.uint64)
    lenient = {"wrap_negative": True, "out_of_range": "drop"}
    assert path(lambda x: sk.gather(x, index, **lenient), x).tolist() == [4, 0, 1]
    assert path(lambda x: sk.gather(x, sk.Plan(index, 3, **lenient)), x).tolist() == [4, 0, 1]
    assert path(lambda x: sk.segment_reduce(x, x > 1.5, reduce="max"), x).tolist() == [1, 4]
    with pytest.raises(TypeError, match="bool"):
        path(lambda x: sk.gather(x, x > 1.5), x)


@on_every_path
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: sk.gather(x, torch.tensor([])), (0, 2)),
        (lambda x: sk.scatter(x, torch.tensor([]), x, reduce="prod"), (0, 2)),
        (lambda x: sk.segment_reduce(x, torch.tensor([]), reduce="prod"), (0, 2)),
        (lambda x: sk.segment_reduce(x, torch.tensor([]), reduce="max", num_segments=3), (3, 2)),
        (lambda x: sk.segment_reduce(x, sk.Plan(torch.tensor([]), 3), rows=[]), (3, 2)),
        (lambda x: sk.segment_reduce(x, offsets=[0], reduce="logsumexp"), (0, 2)),
        (lambda x: sk.segment_softmax(x, torch.tensor([])), (0, 2)),
        (lambda x: sk.sparse_softmax(x, x[:, 0]), (0,)),
    ],
)
def test_no_entries(path, function, shape):
    x = torch.ones(0, 2)
    assert_same(path(function, x), torch.zeros(shape))
    if path is with_gradient:
        (x,) = with_grad([x])
        (gradient,) = torch.autograd.grad(function(x).square().sum(), x, create_graph=True)
        assert torch.autograd.grad(gradient.sum(), x)[0].shape == (0, 2)


@pytest.mark.parametrize("call", [call for call in CALLS if call.indices], ids=str)
def test_mixed_devices(call):
    variables, indices = call.draw()
    for tensors in [variables + indices, with_grad(variables) + indices]:
        for odd in range(len(tensors)):
            with pytest.raises(ValueError, match="on meta"):
                call(*(x.to("meta") if i == odd else x for i, x in enumerate(tensors)))


def test_an_operator_checks_the_devices_too():
    arguments = (
        "",
        torch.ones(2),
        torch.tensor([0], device="meta"),
        None,
        0,
        0,
        False,
        "error",
        True,
    )
    with pytest.raises(ValueError, match="index is on meta"):
        torch.ops.skatter.gather(*arguments)


def mutations(arguments):
    """Yields the arguments with one of them changed, which mostly makes them bad."""
    for name, x in arguments.items():
        if torch.is_tensor(x):
            others = [x[None], x[0], x[1:], x[..., 1:], torch.cat([x, x], -1)]
            others += [x.to(dtype) for dtype in (torch.bfloat16, torch.float32, torch.int32)]
        else:
            others = {bool: [not x], int: [-9, -1, 0, 1, 2, 9], str: ["div", "max", "none"]}.get(
                type(x), []
            )
        for other in others:
            yield arguments | {name: other}


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_the_fake_kernels_check_what_the_real_ones_do(call):
    def outcome(function, arguments, device):
        moved = {k: x.to(device) if torch.is_tensor(x) else x for k, x in arguments.items()}
        try:
            results = function(**moved)
        except (TypeError, ValueError) as error:
            return type(error)
        results = results if isinstance(results, tuple) else (results,)
        return [None if x is None else (x.shape, x.dtype) for x in results]

    variables, indices = call.draw()
    forward = dict(zip([*call.variables, *call.indices], variables + indices, strict=True))
    forward |= call.options
    cases = [(getattr(sk, call.operation), forward)]
    if call.indices:
        backward = forward | {"grad": call.first(*variables, *indices)}
        if "softmax" in call.operation:
            backward["output"] = backward.pop(next(iter(call.variables)))
        cases.append((getattr(sk, f"{call.operation}_backward"), backward))

    refused = 0
    for function, arguments in cases:
        for changed in mutations(arguments):
            try:
                expected = outcome(function, changed, "cpu")
            except IndexError:
                continue  # Only the data shows this.
            actual = outcome(function, changed, "meta")
            if "offsets" in changed and expected is ValueError and isinstance(actual, list):
                assert (changed["offsets"].diff() < 0).any()
            else:
                assert actual == expected, changed
                refused += isinstance(expected, type)
    assert refused > 0 or call.operation == "transpose"


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_float8_is_only_moved(device):
    x = torch.ones(2, device=device).to(torch.float8_e4m3fn)
    assert sk.gather(x.to("meta"), [0]).dtype == x.dtype
    with pytest.raises(TypeError, match=r"float8_e4m3fn.*convert it"):
        sk.segment_reduce(x, [0, 0], num_segments=1)


def test_a_slice_of_autograds_zeros_which_have_no_memory():
    x = torch.ones(8, requires_grad=True)
    (zeros,) = torch.autograd.grad(x.sgn().sum(), x)
    assert zeros._is_zerotensor()
    assert sk.gather(zeros[4:], [0, 1, 1]).tolist() == [0, 0, 0]
    assert sk.scatter(x[:2], [1], zeros[7:]).tolist() == [1, 0]
    assert sk.gather_backward(zeros[6:], x[:3], [0, 1]).tolist() == [0, 0, 0]
    with pytest.raises(RuntimeError, match="immutable"):
        sk.gather(x.detach(), [0, 1], out=zeros[6:])


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("size", [0, 28])
def test_a_view_whose_storage_was_freed_or_shrunk(requires_grad, size):
    x = torch.ones(4, requires_grad=requires_grad)
    view, index = torch.ones(8)[4:], torch.zeros(8, dtype=torch.int64)[4:]
    view.untyped_storage().resize_(size)
    index.untyped_storage().resize_(size)
    for call in [
        lambda: sk.gather(view, [0]),
        lambda: sk.gather(x, index),
        lambda: sk.Plan(index, 2),
        lambda: sk.scatter(x, [0, 1, 2, 3], view),
        lambda: sk.gather(x, [0, 1, 2, 3], out=view),
        lambda: sk.scatter(view, [0, 1, 2, 3], x, out=view),
        lambda: sk.scatter(view, [0, 1, 2, 3], x, reduce="max", out=view),
    ]:
        with pytest.raises(ValueError, match="storage"):
            call()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_result_can_grow(requires_grad):
    x = torch.tensor([1.0, 2], requires_grad=requires_grad)
    for result in [sk.gather(x, [0, 1]), sk.segment_reduce(x, [0, 1]), sk.unique(x)]:
        assert result.detach().resize_(1000)[:2].tolist() == [1, 2]
