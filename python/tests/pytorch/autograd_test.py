"""Derivatives of the first and second order, in both modes."""

from functools import partial

import pytest
import torch
from calls import CALLS, LENIENT, Call, assert_same, index, with_grad
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp

import skatter.torch as sk

# Those that take complex values. Weights are for real data only.
COMPLEX = [
    call
    for call in CALLS
    if call.options.get("reduce", "sum") in ("assign", "sum", "sub", "mean", "prod")
    and "softmax" not in call.operation
    and call.operation != "gather_dot"
    and "weights" not in call.variables
] + [
    Call(
        "segment_reduce",
        {"data": (2, 3)},
        {"ids": index(-4, 4, 7), "rows": index(-4, 4, 7)},
        {"reduce": reduce, "num_segments": 3, "axis": 1} | LENIENT,
    )
    for reduce in ["mean", "prod"]
]


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_gradcheck(call):
    variables, indices = call.draw()
    assert gradcheck(
        lambda *x: call.finite(*x, *indices),
        with_grad(variables),
        check_forward_ad=True,
        check_batched_grad=True,
    )


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_gradgradcheck(call):
    variables, indices = call.draw()
    assert gradgradcheck(
        lambda *x: call.finite(*x, *indices),
        with_grad(variables),
        check_fwd_over_rev=True,
        check_batched_grad=True,
    )


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_every_order_of_the_modes_gives_one_hessian(call):
    variables, indices = call.draw()
    places = tuple(range(len(variables)))

    def loss(*x):
        return call.finite(*x, *indices).sin().sum()

    expected = torch.autograd.functional.hessian(loss, tuple(variables))
    for outer, inner in [(jacrev, jacrev), (jacfwd, jacrev), (jacrev, jacfwd), (jacfwd, jacfwd)]:
        torch.testing.assert_close(outer(inner(loss, places), places)(*variables), expected)


def products(x):
    """The product of `x`, by a reduction and by a scatter."""
    ids = [0] * len(x)
    by_scatter = sk.scatter(x[:1], ids[1:], x[1:], reduce="prod")
    return torch.cat([sk.segment_reduce(x, ids, reduce="prod"), by_scatter])


def test_the_second_derivative_of_a_product():
    x = torch.tensor([2.0, 3, 5], requires_grad=True)
    for product in products(x):
        (gradient,) = torch.autograd.grad(product, x, create_graph=True)
        assert torch.autograd.grad(gradient.sum(), x, retain_graph=True)[0].tolist() == [8, 7, 5]


@pytest.mark.parametrize(
    "values", [[0, 3, 5, 7], [0, 3, 0, 7], [0, 0, 0, 7], [1e-30, 1e-30, 1e30, 2]]
)
def test_higher_derivatives_of_a_product_never_divide(values):
    def written_out(x):
        return (x[0] * x[1] * x[2] * x[3]).expand(2)

    x = torch.tensor(values, dtype=torch.float32)
    for derivative in [hessian, lambda f: jacrev(hessian(f))]:
        expected = derivative(written_out)(x.double()).float()
        torch.testing.assert_close(derivative(products)(x), expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_vectorized_jacobians(call):
    variables, indices = call.draw()
    jacobian = partial(
        torch.autograd.functional.jacobian, lambda *x: call.finite(*x, *indices), tuple(variables)
    )
    expected = jacobian()
    assert_same(jacobian(vectorize=True), expected)
    torch.testing.assert_close(jacobian(vectorize=True, strategy="forward-mode"), expected)


def test_unique_has_no_derivative():
    x = torch.ones(2)
    with pytest.raises(NotImplementedError, match="unique has no derivative"):
        grad(lambda x: sk.unique(x).sum())(x)
    with pytest.raises(NotImplementedError, match="unique has no derivative"):
        jvp(sk.unique, (x,), (x,))


@pytest.mark.parametrize("call", COMPLEX, ids=str)
def test_complex_values(call):
    (real, indices), (imaginary, _) = call.draw(0), call.draw(1)
    variables = with_grad(list(map(torch.complex, real, imaginary)))

    def function(*x):
        return call.first(*x, *indices).conj()

    options = {"fast_mode": True, "check_batched_grad": True}
    assert gradcheck(function, variables, check_forward_ad=True, **options)
    assert gradgradcheck(function, variables, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize(
    "options", [{"reduce": "max"}, {"weights": [1]}, {"reduce": "prod", "weights": [1]}]
)
def test_a_complex_gradient_is_refused_where_the_call_would_be(options):
    z = torch.ones(1, dtype=torch.complex64)
    with pytest.raises(TypeError, match="complex64"):
        sk.segment_reduce_backward(z, z, [0], **options)


def test_a_conjugating_transpose():
    z = torch.randn(2, 3, dtype=torch.complex128, requires_grad=True)
    assert gradcheck(lambda z: sk.transpose(z, conjugate=True), z, check_forward_ad=True)


def test_a_softmax_needs_its_result_as_pytorchs_does():
    x = torch.tensor([1.0, 2], requires_grad=True)
    for result in [x.softmax(0), sk.segment_softmax(x, [0, 0])]:
        result *= 2
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            result.sum().backward()


@pytest.mark.parametrize("call", [x for x in CALLS if "softmax" not in x.operation], ids=str)
def test_any_other_result_may_change_before_the_backward_pass(call):
    variables, indices = call.draw()
    leaves = with_grad(variables)
    expected = torch.autograd.grad((call.first(*leaves, *indices) * 2).sum(), leaves)
    assert_same(torch.autograd.grad(call.first(*leaves, *indices).mul_(2).sum(), leaves), expected)


@pytest.mark.parametrize(
    ("rule", "of_target", "of_updates"),
    [
        ("exact", [0, 6], [3, 3, 0]),
        ("first", [0, 6], [6, 0, 0]),
        ("passthrough", [6, 6], [6, 6, 6]),
    ],
)
def test_the_rule_holds_in_both_modes(rule, of_target, of_updates):
    def total(target, updates):
        return 6 * sk.scatter(target, [0, 0, 0], updates, reduce="max", rule=rule).sum()

    for mode in [jacrev, jacfwd]:
        gradients = mode(total, (0, 1))(torch.tensor([1.0, 1]), torch.tensor([5.0, 5, 2]))
        assert [x.tolist() for x in gradients] == [of_target, of_updates]


def test_an_infinite_tangent_of_a_loser_has_no_effect():
    x, tangent = torch.tensor([1.0, 2]), torch.tensor([torch.inf, 3])
    assert jvp(lambda x: sk.segment_reduce(x, [0, 0], reduce="max"), (x,), (tangent,))[1] == 3


@pytest.mark.parametrize("call", [call for call in CALLS if call.operation != "transpose"], ids=str)
def test_the_backward_functions_are_autograds(call):
    variables, indices = call.draw()
    leaves = with_grad(variables)
    result = call.first(*leaves, *indices)
    upstream = torch.rand_like(result)
    arguments = dict(zip([*call.variables, *call.indices], variables + indices, strict=True))
    if call.operation.endswith("softmax"):
        del arguments[next(iter(call.variables))]
        arguments["output"] = result.detach()
    gradients = getattr(sk, f"{call.operation}_backward")(upstream, **arguments, **call.options)
    gradients = gradients if isinstance(gradients, tuple) else (gradients,)
    assert_same(gradients[: len(leaves)], torch.autograd.grad(result, leaves, upstream))


def test_a_linear_call_saves_none_of_its_values():
    leaf = torch.ones(3, requires_grad=True)
    x = leaf * 1
    total = sk.scatter(sk.segment_reduce(x, [0, 1, 1]), [0], sk.gather(x, [1]), reduce="sum").sum()
    x.zero_()
    assert torch.autograd.grad(total, leaf)[0].tolist() == [1, 2, 1]


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_bfloat16_is_close_to_float64(call):
    narrow, indices = call.draw(dtype=torch.bfloat16)

    def derivatives(variables):
        function = lambda *x: call.finite(*x, *indices)  # noqa: E731
        result, tangent = jvp(function, tuple(variables), tuple(variables))
        return [result, tangent, *torch.func.vjp(function, *variables)[1](result)]

    expected = derivatives([x.double() for x in narrow])
    for actual, wide in zip(derivatives(narrow), expected, strict=True):
        assert actual.dtype == torch.bfloat16
        torch.testing.assert_close(actual.double(), wide, rtol=0.03, atol=0.03)


def test_autocast_widens_mixed_values():
    layer, x, ids = torch.nn.Linear(2, 2), torch.ones(3, 2), torch.tensor([0, 1, 0])
    with pytest.raises(TypeError):
        sk.scatter(x, ids, x.bfloat16())
    with torch.autocast("cpu", torch.bfloat16):
        hidden = layer(x)
        in_place = hidden.clone()
        results = [
            sk.scatter(x, ids, hidden, reduce="sum"),
            sk.scatter(x, ids, hidden.detach(), reduce="sum"),
            sk.scatter(hidden, ids, x, reduce="sum"),
            sk.segment_reduce(x, ids, weights=hidden[:, 0]),
            sk.segment_reduce(hidden, ids, weights=x[:, 0]),
            sk.scatter(in_place, ids, x, reduce="sum", out=in_place),
            sk.segment_softmax(hidden, ids),
        ]
    assert [result.dtype for result in results] == [torch.float32] * 4 + [torch.bfloat16] * 3
    assert_same(results[0], x.index_add(0, ids, hidden.float()))
    sum(result.sum() for result in results).backward()
    assert layer.bias.grad.dtype == torch.float32
