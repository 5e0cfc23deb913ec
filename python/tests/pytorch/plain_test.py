"""PyTorch's tensors in skatter's own functions, which know nothing of autograd or of tracers."""

import pytest
import torch
from calls import assert_same
from torch import distributed
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed.tensor import DeviceMesh, DTensor, Shard
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.distributed.fake_pg import FakeStore

import skatter
import skatter.torch as sk
from skatter._libraries import library_of

INDEX = torch.tensor([0, 1, 1])
DATA = torch.tensor([1.0, 2.0, 4.0])

# PyTorch warns of these as the tests make their tensors, or as skatter asks for an address.
pytestmark = pytest.mark.filterwarnings("ignore:.*(FakeTensor|prototype stage|jit.trace)")


class Subclass(torch.Tensor):
    """Like a Parameter, and any tensor of PyTorch 2.7, it is read through `__dlpack__`."""


class Wrapper(torch.Tensor):
    """A wrapper subclass, which claims a storage but has no memory."""

    @staticmethod
    def __new__(cls, dtype):
        return torch.Tensor._make_wrapper_subclass(cls, (3,), (1,), 5, dtype=dtype)

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        raise NotImplementedError(function)


def lazy_zeros():
    x = torch.ones(8, requires_grad=True)
    (zeros,) = torch.autograd.grad(x.sgn().sum(), x)
    assert zeros.data_ptr() == 0
    return zeros


def fake(dtype):
    with FakeTensorMode():
        return torch.zeros(8, dtype=dtype)[5:]


def assert_refused_everywhere(make, message):
    """`make` gives a tensor of three elements of a dtype."""
    for name, call in [
        ("data", lambda: skatter.gather(make(torch.float32), INDEX)),
        ("data", lambda: skatter.unique(make(torch.float32))),
        ("index", lambda: skatter.gather(DATA, make(torch.int64))),
        ("index", lambda: skatter.gather(DATA, make(torch.int16))),
        ("updates", lambda: skatter.scatter(DATA, INDEX, make(torch.float32))),
        ("out", lambda: skatter.gather(DATA, INDEX, out=make(torch.float32))),
        ("ids", lambda: skatter.Plan(make(torch.int64), 2)),
    ]:
        with pytest.raises(ValueError, match=f"^{name} {message}"):
            call()


@pytest.mark.parametrize("start", [0, 5])
def test_lazy_zeros_are_read_as_zeros_and_never_written(start):
    zeros = lazy_zeros()[start : start + 3]
    assert_same(skatter.gather(zeros, INDEX), torch.zeros(3))
    assert_same(skatter.scatter(DATA, INDEX, zeros), torch.tensor([0.0, 0.0, 4.0]))
    with pytest.raises(ValueError, match="out is an immutable tensor of zeros"):
        skatter.gather(DATA, INDEX, out=zeros)


@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
@pytest.mark.parametrize("kept", [0, 1, 9])
def test_a_view_whose_storage_was_resized(kind, kept):
    def make(dtype):
        whole = torch.zeros(10, dtype=dtype)
        view = whole[5::2].as_subclass(kind)
        whole.untyped_storage().resize_(kept * whole.element_size())
        return view

    assert_refused_everywhere(make, r"needs \d+ bytes of storage, but .* resized to \d+")


@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
def test_a_view_that_just_fits_its_resized_storage(kind):
    whole = torch.arange(20.0)
    view, empty = whole.view(4, 5)[1:3, ::2].as_subclass(kind), whole[20:].as_subclass(kind)
    whole.untyped_storage().resize_(15 * 4)
    assert_same(skatter.gather(view, [1]), torch.tensor([[10.0, 12.0, 14.0]]))
    assert_same(skatter.gather(empty, []), torch.zeros(0))


def test_a_conjugated_view_is_checked_before_it_is_resolved():
    whole = torch.zeros(8, dtype=torch.complex64)
    view = whole[4:].conj()
    whole.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="data needs 64 bytes"):
        skatter.gather(view, INDEX)


@pytest.mark.parametrize(
    "make",
    [
        fake,
        Wrapper,
        lambda dtype: torch.zeros(8, dtype=dtype, device="meta")[5:],
        lambda dtype: torch.zeros(3, dtype=dtype).to_sparse(),
        lambda dtype: torch.nested.nested_tensor([torch.zeros(3, dtype=dtype)]),
        lambda dtype: torch.nested.nested_tensor([[1, 2], [3]], dtype=dtype, layout=torch.jagged),
    ],
    ids=["fake", "wrapper", "meta", "sparse", "nested", "jagged"],
)
def test_a_tensor_with_no_memory(make):
    assert_refused_everywhere(make, ".*no memory of its own")


def test_a_slice_of_a_dtensor():
    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        mesh = DeviceMesh("cpu", [0])

        def make(dtype):
            return DTensor.from_local(torch.zeros(8, 1, dtype=dtype), mesh, [Shard(1)])[5:]

        assert_refused_everywhere(make, ".*this DTensor has no memory of its own")
    finally:
        distributed.destroy_process_group()


TRANSFORMS = {
    "functionalize": torch.func.functionalize,
    "vmap": lambda f: lambda x: torch.vmap(f)(x[None])[0],
    "jvp": lambda f: lambda x: torch.func.jvp(f, (x,), (x,))[0],
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=list(TRANSFORMS))
def test_a_tensor_inside_a_transform_is_sent_to_skatter_torch(transform):
    with pytest.raises(ValueError, match=r"^data .*no memory of its own.*skatter\.torch"):
        transform(lambda x: skatter.gather(x[1:], [0]))(DATA)


def test_a_lazy_view_is_not_resolved_into_a_fake_tensor():
    view = torch.ones(8, dtype=torch.complex64)[5:].conj()
    with FakeTensorMode(allow_non_fake_inputs=True), pytest.raises(ValueError, match="no memory"):
        skatter.gather(view, INDEX)


def test_a_tensor_that_wants_a_gradient_is_sent_to_skatter_torch():
    wanting = torch.nn.Parameter(DATA.clone())
    for name, call in [
        ("data", lambda: skatter.gather(wanting * 2, INDEX)),
        ("updates", lambda: skatter.scatter(DATA, INDEX, wanting)),
        ("out", lambda: skatter.gather(DATA, INDEX, out=wanting)),
    ]:
        with pytest.raises(ValueError, match=rf"^{name} .*skatter\.torch.*detach"):
            call()


def gather_in_one_node(x):
    return skatter.gather(x, [2, 0])


torch.fx.wrap("gather_in_one_node")


def test_symbolic_trace_is_told_to_wrap_the_call():
    for function, name in [
        (lambda x: skatter.gather(x, [0]), "data"),
        (lambda x: skatter.gather([1], x), "index"),
    ]:
        with pytest.raises(TypeError, match=rf"^{name} is a Proxy .*skatter\.torch.*fx\.wrap"):
            torch.fx.symbolic_trace(function)
    traced = torch.fx.symbolic_trace(lambda x: gather_in_one_node(x) + 1)
    assert_same(traced(DATA), torch.tensor([5.0, 2.0]))


@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
def test_a_result_is_a_tensor_like_any_other(kind):
    data = DATA.as_subclass(kind)
    for result in [
        skatter.gather(data, INDEX),
        skatter.gather(data, []),
        *skatter.segment_reduce(data, INDEX, reduce="max", return_arg=True),
        *skatter.unique(INDEX.as_subclass(kind), return_counts=True),
    ]:
        assert (type(result), result._version, result._base) == (torch.Tensor, 0, None)
        before = result.clone()
        assert_same(result.resize_(1000)[: len(before)], before)


def test_a_result_is_on_the_cpu_whatever_the_default_device():
    with torch.device("meta"):
        result = skatter.gather(DATA, INDEX)
    assert_same(result.resize_(1000)[:3], DATA[INDEX])


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "trace",
    [
        lambda f: torch.jit.trace(f, DATA, check_trace=False),
        lambda f: make_fx(f)(DATA),
        lambda f: make_fx(f, pre_dispatch=True)(DATA),
        torch.func.functionalize,
        TRANSFORMS["vmap"],
    ],
    ids=["jit", "make_fx", "pre_dispatch", "functionalize", "vmap"],
)
def test_a_call_on_constants_is_a_constant_of_a_trace(trace):
    table = torch.tensor([0.125, 77.0])
    traced = trace(lambda x: x + skatter.gather(table, INDEX))
    assert_same(traced(2 * DATA), 2 * DATA + table[INDEX])


def test_only_a_call_that_succeeds_bumps_the_version_of_out():
    out, arg = torch.zeros(2), torch.zeros(2, dtype=torch.int64)
    options = {"num_segments": 2, "reduce": "max", "return_arg": True, "out": (out, arg)}
    with pytest.raises(IndexError):
        skatter.segment_reduce(DATA, [0, 1, 2], **options)
    with pytest.raises(IndexError):
        skatter.scatter(out, [2], 1.0, out=out)
    assert (out._version, arg._version) == (0, 0)
    skatter.segment_reduce(DATA, INDEX, **options)
    assert (out._version, arg._version) == (1, 1)


def test_a_plan_of_skatter_torch():
    plan = sk.Plan(torch.tensor([1, -1, 1]), 2, out_of_range="drop")
    assert_same(skatter.segment_reduce(DATA, plan), torch.tensor([0.0, 5.0]))
    assert skatter.gather([3, 7], plan).tolist() == [7, 0, 7]


def test_indices_of_other_dtypes():
    huge = torch.tensor([1, -1]).view(torch.uint64)
    assert_same(skatter.gather(DATA, huge, out_of_range="clamp"), DATA[1:])
    with pytest.raises(IndexError, match=rf"index\[1\] is {2**64 - 1},"):
        skatter.gather(DATA, huge, wrap_negative=True)
    assert_same(skatter.segment_reduce(DATA, DATA > 1), torch.tensor([1.0, 6.0]))
    assert_same(skatter.gather(DATA, torch.tensor([])), torch.zeros(0))
    # On a GPU it is PyTorch that converts the index.
    assert_same(library_of(huge, 0).widen(huge, "int64"), torch.tensor([1, 2**63 - 1]))


@pytest.mark.skipif(torch.__version__ < "2.13", reason="an older PyTorch may not export them")
def test_8_bit_floats_are_moved():
    assert_same(skatter.gather(DATA.to(torch.float8_e4m3fn), INDEX).float(), DATA[INDEX])


def test_8_bit_floats_are_named_with_the_fix():
    data = DATA.to(torch.float8_e4m3fn)
    with pytest.raises(TypeError, match=r"data has .* dtype .*float8_e4m3fn.*; .*to float32"):
        skatter.segment_reduce(data, INDEX)
