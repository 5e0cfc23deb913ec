"""scatter_compat in eager mode, and under PyTorch's transforms and compiler."""

import math
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from compat_calls import CALLS, Call
from torch.testing import assert_close

from skatter.torch import scatter_compat as ts

INF, NAN = math.inf, math.nan
SCATTERS = [call for call in CALLS if call.name.startswith("scatter") and not call.has_out]
each_call = pytest.mark.parametrize("call", CALLS, ids=str)


@pytest.fixture(params=["shared", "rows", "elements", "scripted", "compiled", "vmapped"])
def on_vector(request):
    """Calls a scatter on vectors, by each of the paths that an index or a transform selects."""

    def call(name, src, ids, out=None, **keywords):
        function, index = getattr(ts, name), torch.tensor(ids)
        if out is not None:
            keywords["out"] = out
        if request.param in ("rows", "elements"):
            # Two copies side by side, of which the first is the answer.
            src = src[None, :, None].expand(2, -1, 2)
            index = torch.stack([index, index])
            if request.param == "elements":
                index = torch.stack([index, index], 2)
            if out is not None:
                keywords["out"] = out[None, :, None].repeat(2, 1, 2)
            result = function(src, index, 1, **keywords)
            if out is not None:
                out.copy_(keywords["out"][0, :, 0])
            pick = (0, slice(None), 0)
            return tuple(x[pick] for x in result) if isinstance(result, tuple) else result[pick]
        if request.param == "scripted":
            function = torch.jit.script(function)
        if request.param == "compiled":
            torch.compiler.reset()
            function = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=False)
            keywords["dim_size"] = max(ids) + 1
        if request.param == "vmapped" and out is None:
            result = torch.vmap(lambda x: function(x, index, **keywords))(src[None])
            return tuple(x[0] for x in result) if isinstance(result, tuple) else result[0]
        return function(src, index, **keywords)

    return call


def exactly(actual, expected):
    assert str(actual.tolist()) == str(expected)


# ---- Values -------------------------------------------------------------------------------------


def by_definition(name, group):
    """The result for the 1-D tensor of a group's elements."""
    if name.endswith("softmax"):
        return getattr(group, name)(0)
    if len(group) == 0:
        return 1 if name == "mul" else 0
    if name == "std":
        return ((group - group.mean()).square().sum() / (max(len(group) - 1, 1) + 1e-6)).sqrt()
    return getattr(group, "prod" if name == "mul" else name)(*[0] * (name == "logsumexp"))


@pytest.mark.parametrize("call", SCATTERS, ids=str)
def test_each_form_of_index_gives_the_definition(call):
    src, index = call.draw(1)
    name, full = call.name.removeprefix("scatter_"), ts.utils.broadcast(index, src, 1)
    result, *arg = call(src, index)
    expected = torch.full_like(result, NAN)
    for row, column in torch.ones(len(src), src.shape[2]).nonzero():
        for group in range(4):
            members = full[row, :, column] == group
            place = members if name.endswith("softmax") else group
            expected[row, :, column][place] = by_definition(name, src[row, :, column][members])
    assert_close(result, expected)
    if arg:
        assert torch.nn.functional.pad(src, (0, 0, 0, 1)).gather(1, arg[0]).equal(result)
    strided = full.permute(2, 1, 0).contiguous().permute(2, 1, 0)
    for other in [full, strided, full.int(), full.to(torch.uint8), index.to(torch.uint64)]:
        assert_close(call(src, other), (result, *arg))


@pytest.mark.parametrize("reduce", ["sum", "mul", "mean", "min", "max"])
def test_the_form_of_the_index_changes_no_bit(reduce):
    generator = torch.Generator().manual_seed(0)
    src = 1 + torch.randn(2, 1500, 3, generator=generator) / 50
    index = torch.randint(2, [1500], generator=generator)
    expected = ts.scatter(src, index, 1, reduce=reduce)
    for other in [index.repeat(2, 1), index[:, None].repeat(2, 1, 3)]:
        for wants_gradient in [False, True]:
            x = src.clone().requires_grad_(wants_gradient)
            assert ts.scatter(x, other, 1, reduce=reduce).equal(expected)


@pytest.mark.parametrize("shape", [(40, 50, 80), (1, 400, 400), (2, 50_000, 2)], ids=str)
def test_the_arg_of_a_tensor_that_is_searched_in_blocks(shape):
    generator = torch.Generator().manual_seed(0)
    src = torch.randint(50, shape, generator=generator).float()
    for index_shape in [shape, (1, *shape[1:])]:
        index = torch.randint(7, index_shape, generator=generator)
        assert_close(ts.scatter_max(src, index, 1), torch.jit.script(ts.scatter_max)(src, index, 1))


def test_nan_wins_and_the_first_tie_gets_the_gradient(on_vector):
    src = torch.tensor([1, NAN, NAN, 5, 5, -INF], requires_grad=True)
    best, arg = on_vector("scatter_max", src, [0, 0, 0, 1, 1, 3])
    exactly(best, [NAN, 5.0, 0.0, -INF])
    exactly(arg, [1, 3, 6, 5])
    exactly(torch.autograd.grad(best.sum(), src)[0], [0.0, 1.0, 0.0, 1.0, 0.0, 1.0])


@pytest.mark.parametrize(
    ("dtype", "magnitude"),
    [
        (torch.float16, 300),
        (torch.bfloat16, 1e30),
        (torch.float32, 1e-30),
        (torch.float64, 1e200),
    ],
    ids=str,
)
def test_std_where_the_squares_leave_the_range(on_vector, dtype, magnitude):
    src = torch.tensor([-magnitude, magnitude, 1, 3], dtype=dtype, requires_grad=True)
    result = on_vector("scatter_std", src, [0, 0, 1, 1])
    expected = torch.tensor([src[1].item(), 1], dtype=torch.float64) * math.sqrt(2 / (1 + 1e-6))
    assert_close(result, expected.to(dtype), atol=0, rtol=4 * torch.finfo(dtype).eps)
    slopes = torch.tensor([-1, 1, -1, 1], dtype=dtype) * math.sqrt(0.5 / (1 + 1e-6))
    assert_close(torch.autograd.grad(result.sum(), src)[0], slopes)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_std_has_the_gradient_zero_at_its_kink(on_vector, dtype):
    # The mean of the three equal values rounds to another number.
    src = torch.tensor([4, 0.1, 0.1, 0.1, 0, 0], dtype=dtype, requires_grad=True)
    result = on_vector("scatter_std", src, [0, 1, 1, 1, 3, 3])
    assert result.tolist() == [0] * 4
    assert torch.autograd.grad(result.sum(), src)[0].tolist() == [0] * 6


def test_std_of_infinity_or_nan_is_nan(on_vector):
    exactly(on_vector("scatter_std", torch.tensor([INF, INF, NAN]), [0, 0, 1]), [NAN, NAN])


def test_a_mean_whose_sum_leaves_the_range(on_vector):
    exactly(on_vector("scatter_mean", torch.ones(300, dtype=torch.uint8), [0] * 300), [1])
    exactly(on_vector("scatter_mean", torch.tensor([-128, -127], dtype=torch.int8), [0, 0]), [-128])
    src, out = torch.full([2], 60000.0).half(), torch.zeros(1).half()
    exactly(on_vector("scatter_mean", src, [0, 0], out), [60000.0])


def test_logsumexp_tells_minus_infinity_from_empty(on_vector):
    src, out = torch.tensor([-5.0], requires_grad=True), torch.full([3], -INF)
    on_vector("scatter_logsumexp", src, [0], out)
    exactly(out, [-5.0, -INF, -INF])
    out = out.detach()
    result = on_vector("scatter_logsumexp", src, [1], out)
    exactly(result, [-5.0, -5.0, -INF])
    exactly(torch.autograd.grad(result.sum(), src)[0], [1.0])
    special = torch.tensor([-INF, INF, 1, NAN, 1])
    exactly(on_vector("scatter_logsumexp", special, [0, 2, 2, 3, 3]), [-INF, 0.0, INF, NAN])


@pytest.mark.parametrize(("name", "masked"), [("softmax", 0.0), ("log_softmax", -INF)])
def test_softmax_of_extreme_values(on_vector, name, masked):
    src = torch.tensor([-INF, -INF, 1000, 999, -200, -210, 30, -INF], requires_grad=True)
    result = on_vector(f"scatter_{name}", src, [0, 0, 1, 1, 2, 2, 3, 3])
    expected = getattr(src[2:].view(3, 2).double(), name)(1).flatten().float()
    assert result[:2].tolist() == [masked] * 2
    assert_close(result[2:], expected, atol=0, rtol=1e-5)
    (gradient,) = torch.autograd.grad(result, src, torch.arange(8.0))
    assert gradient[:2].tolist() == [0, 0]
    assert gradient.isfinite().all()


@pytest.mark.parametrize("scripted", [False, True])
@pytest.mark.parametrize("name", sorted({call.name for call in CALLS}))
def test_no_entries_with_a_float_index(name, scripted):
    function = torch.jit.script(getattr(ts, name)) if scripted else getattr(ts, name)
    src = torch.empty(0, 2, requires_grad=True)
    result = function(src, torch.tensor([]), *[0] * name.startswith("scatter"))
    result = result[0] if isinstance(result, tuple) else result
    assert result.shape == (0, 2)
    assert torch.autograd.grad(result.sum(), src)[0].shape == (0, 2)


def test_a_sum_goes_into_any_out_that_scatter_add_takes():
    exactly(ts.scatter_sum(torch.tensor(2), torch.tensor(1), out=torch.tensor([5, 5])), [5, 7])
    wider = torch.zeros(2, 2, dtype=torch.int64)
    exactly(
        ts.scatter_sum(torch.tensor([[3], [4]]), torch.tensor([1, 1]), 0, wider), [[0, 0], [7, 0]]
    )


@pytest.mark.parametrize("call", [call for call in CALLS if not call.has_out], ids=str)
def test_a_result_can_be_resized(call):
    for result in call(*call.draw()):
        earlier = result.flatten().clone()
        assert result.resize_(1000)[: len(earlier)].equal(earlier)


# ---- Bad input ----------------------------------------------------------------------------------

BAD_OFFSETS = [
    [0, 3, 1, 4],
    [-1, 0, 1, 2],
    [0, 1, 2, 3, 4],
    [0, 1, 2],
    [[0, 1, 2, 4], [0, 3, 1, 4]],
    [[0, 1, 2, 4], [-1, 0, 1, 4]],
]


@pytest.mark.parametrize("offsets", BAD_OFFSETS, ids=str)
@pytest.mark.parametrize("mode", ["eager", "compiled", "scripted"])
def test_gather_csr_refuses_bad_offsets(mode, offsets):
    indptr, function, errors = torch.tensor(offsets), ts.gather_csr, (IndexError, ValueError)
    if mode == "compiled":
        torch.compiler.reset()
        function = torch.compile(function, backend="aot_eager")
    if mode == "scripted":
        function, errors = torch.jit.script(function), RuntimeError
    for dtype in [torch.float32, torch.int64]:
        with pytest.raises(errors):
            function(torch.ones(*indptr.shape[:-1], 3, dtype=dtype), indptr)


@pytest.mark.parametrize("call", [call for call in CALLS if call.form != "columns"], ids=str)
@pytest.mark.parametrize("value", [-1, 7])
def test_an_index_out_of_range_is_refused_and_out_is_kept(call, value):
    src, index, *outs = call.draw()
    # With a batch, 7 would be a valid place in the second example.
    index.view(-1)[2] = value
    earlier = [out.clone() for out in outs]
    arguments = [*[1] * call.name.startswith("scatter"), *outs]
    keywords = {"dim_size": 3} if call.takes_dim_size() else {}
    with pytest.raises((IndexError, ValueError), match=r"index|ids|offsets"):
        getattr(ts, call.name)(src, index, *arguments, **keywords)
    assert_close(outs, earlier, atol=0, rtol=0)


@pytest.mark.parametrize("call", [x for x in CALLS if x.has_out and x.form == "rows"], ids=str)
def test_an_out_that_does_not_fit_is_refused(call):
    src, index, out = call.draw()
    with pytest.raises(TypeError, match=r"float32"):
        call(src, index, out.float())
    with pytest.raises(ValueError, match=r"shape|extent"):
        call(src, index, out[:, :, :1])


def test_other_mistakes_are_named():
    src, index = torch.ones(2), torch.tensor([0, 1])
    with pytest.raises(TypeError, match="must hold integers"):
        ts.scatter_sum(src, index.float())
    with pytest.raises(IndexError, match="dim is 1"):
        ts.scatter_sum(src, index, 1)
    with pytest.raises(ValueError, match="dim_size is -1"):
        ts.scatter_sum(src.expand(2, 2), index.repeat(2, 1), dim_size=-1)
    with pytest.raises(ValueError, match="indptr has rank 2"):
        ts.segment_csr(src, index[None])
    with pytest.raises(ValueError, match="not 'median'"):
        ts.scatter(src, index, reduce="median")
    with pytest.raises(RuntimeError, match="expanded size"):
        ts.scatter_sum(torch.ones(2, 2), index.expand(3, 2))


# ---- Autograd and the transforms ----------------------------------------------------------------


@each_call
def test_first_and_second_derivatives(call):
    tensors = call.draw()
    for x in tensors[::2]:
        x.requires_grad_()

    def floats(*tensors):
        return tuple(x for x in call(*tensors) if x.is_floating_point())

    assert torch.autograd.gradcheck(floats, tensors, fast_mode=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(floats, tensors, fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize("on_vector", ["shared", "elements", "scripted", "vmapped"], indirect=True)
def test_the_second_derivative_of_a_product(on_vector):
    src = torch.tensor([2.0, 3, 5], requires_grad=True)
    product = on_vector("scatter_mul", src, [0, 0, 0])
    (gradient,) = torch.autograd.grad(product.sum(), src, create_graph=True)
    assert_close(torch.autograd.grad(gradient.sum(), src)[0], torch.tensor([8.0, 7, 5]))


@pytest.mark.parametrize("call", [x for x in CALLS if x.form in ("rows", "full")], ids=str)
def test_vectorized_jacobians_and_functionalize(call):
    src, *others = call.draw()

    def function(src):
        return call(src, *others)[0]

    jacobian = torch.autograd.functional.jacobian
    assert_close(jacobian(function, src, vectorize=True), jacobian(function, src))
    assert_close(torch.func.functionalize(call)(src, *others), call(src, *others))


@pytest.mark.parametrize(
    "call", [x for x in CALLS if re.search("_sum|mean|gather", x.name) and not x.has_out], ids=str
)
def test_complex_gradients(call):
    src, index = call.draw()
    src = torch.complex(src, src.flip(0)).requires_grad_()
    assert torch.autograd.gradcheck(call, (src, index), fast_mode=True)


@pytest.mark.parametrize("call", [call for call in CALLS if not call.has_out], ids=str)
def test_src_and_the_result_may_change_in_place_before_backward(call):
    leaf, index = call.draw()
    leaf.requires_grad_()
    upstream = call(leaf, index)[0].detach()
    expected = torch.autograd.grad(call(leaf, index)[0] * 2, leaf, upstream)
    src = leaf.clone()
    result = call(src, index)[0]
    result *= 2
    # The gradient of a product needs its factors, in torch_scatter too.
    if call.name != "scatter_mul":
        src += 1
    assert_close(torch.autograd.grad(result, leaf, upstream), expected)


@each_call
def test_vmap(call):
    examples = [call.draw(), [x.flip(0) for x in call.draw()]]
    keywords = {"dim_size": 4} if call.takes_dim_size() else {}
    # The length of gather_csr's result is in its offsets, so those cannot differ.
    shares_index = call.name == "gather_csr" and not call.has_out
    if shares_index:
        examples[1][1] = examples[0][1]
    batch = [torch.stack(x) for x in zip(*examples, strict=True)]
    if shares_index:
        batch[1] = examples[0][1]
    actual = torch.vmap(lambda *x: call(*x, **keywords), (0, None) if shares_index else 0)(*batch)
    each = [call(*example, **keywords) for example in examples]
    assert_close(actual, tuple(map(torch.stack, zip(*each, strict=True))))


@pytest.mark.parametrize(
    "call",
    [
        Call("scatter_sum", "shared"),
        Call("scatter_max", "full"),
        Call("scatter_std", "shared"),
        Call("scatter_softmax", "rows"),
        Call("segment_mean_coo", "rows"),
        Call("segment_min_csr", "rows"),
    ],
    ids=str,
)
def test_one_compiled_graph_takes_dim_size_as_a_tensor(call):
    torch.compiler.reset()
    compiled = torch.compile(getattr(ts, call.name), backend="aot_eager", fullgraph=True)
    src, index = call.draw()
    src.requires_grad_()
    for size in [4, 6]:
        keywords = {"dim_size": torch.tensor(size)} if call.takes_dim_size() else {}
        actual = call(src, index, function=compiled, **keywords)
        expected = call(src, index, **dict.fromkeys(keywords, size))
        assert_close(actual, expected, atol=0, rtol=0)
        assert_close(*(torch.autograd.grad(x[0].square().sum(), src) for x in (actual, expected)))


# ---- Costs --------------------------------------------------------------------------------------


def kilobytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("shape", [(96, 256, 128), (1, 256, 128), (96, 256, 1)], ids=str)
def test_no_form_of_index_takes_a_large_temporary(reduce, shape):
    src = torch.ones(96, 256, 128, requires_grad=True)
    index = torch.randint(64, shape, generator=torch.Generator().manual_seed(0))
    ts.scatter(src[:2], index[:2], 1, reduce=reduce).sum().backward()
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = kilobytes("VmRSS")
    result = ts.scatter(src, index, 1, dim_size=64, reduce=reduce)
    torch.autograd.grad(result, src, result.detach())
    # The result and the gradient themselves take 1.25 times the size of `src`.
    assert (kilobytes("VmHWM") - before) * 1024 < 3.5 * src.nbytes


# ---- The package --------------------------------------------------------------------------------


def test_it_can_take_the_place_of_torch_scatter():
    program = """
import sys, torch
import skatter.torch.scatter_compat as compat
sys.modules["torch_scatter"] = compat

import torch_scatter.composite.softmax
from torch_scatter.composite import scatter_logsumexp
from torch_scatter.composite.std import scatter_std
from torch_scatter.scatter import scatter_sum
from torch_scatter.segment_coo import gather_coo
from torch_scatter.segment_csr import gather_csr
from torch_scatter.utils import broadcast
from torch_scatter import scatter, segment_coo, segment_csr, __version__

src, index = torch.tensor([1.0, 2, 3]), torch.tensor([0, 1, 1])
for function in [scatter, segment_coo, scatter_sum, torch.jit.script(scatter_sum)]:
    assert function(src, index).tolist() == [1, 5]
assert segment_csr(src, torch.tensor([0, 3])).tolist() == [6]
assert torch_scatter.composite.softmax.scatter_softmax(src, index)[0] == 1
assert broadcast(index, torch.ones(2, 3, 4), -2)[1, :, 3].equal(index)
assert __version__ == "2.1.2"
"""
    subprocess.run([sys.executable, "-c", program], check=True)
