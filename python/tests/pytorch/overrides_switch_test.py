"""Turning the overrides on and off, and how they get on with the rest of PyTorch."""

import concurrent.futures
import re
import warnings

import pytest
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode

import skatter.torch as sk
from skatter.torch._overrides._table import TABLE

pytestmark = pytest.mark.skipif(torch.__version__ < "2.9", reason="enable() needs PyTorch 2.9")

INDEX = torch.tensor([1, 0, 1])
VALUES = torch.tensor([1.0, 2, 4])


@pytest.fixture(autouse=True)
def start_and_end_disabled():
    sk.report(reset=True)
    yield
    sk.disable()


def add(values=VALUES):
    return values.new_zeros(2).index_add(0, INDEX, values)


def is_routed():
    sk.report(reset=True)
    assert add().tolist() == [2, 5]
    routed = sk.report() == {("index_add", "served"): 1}
    assert sk.is_enabled() == routed
    return routed


def test_enable_is_idempotent_and_quiet():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sk.enable()
        sk.enable()
    assert not caught
    assert is_routed()
    sk.disable()
    assert not is_routed()
    sk.disable()
    assert not is_routed()


def test_a_with_block_restores_the_state_from_before_it():
    with sk.enable():
        with sk.enable():
            assert is_routed()
        assert is_routed()
        with sk.enable():
            sk.disable()
        assert is_routed()
    assert not is_routed()
    with pytest.raises(KeyError), sk.enable():
        raise KeyError
    assert not is_routed()


def test_disable_restores_the_dispatchers_tables():
    def tables():
        return [torch._C._dispatch_dump(f"aten::{x}") for row in TABLE for x in row.operators]

    before = tables()
    with sk.enable():
        assert all(a != b for a, b in zip(tables(), before, strict=True))
    assert tables() == before


def test_an_old_pytorch_is_named(monkeypatch):
    monkeypatch.delattr(torch.library, "get_kernel")
    with pytest.raises(RuntimeError, match=f"2.9 or later.*PyTorch {re.escape(torch.__version__)}"):
        sk.enable()
    assert not is_routed()


def test_the_report_counts_until_it_is_reset():
    with sk.enable():
        add(), add(), torch.ones(0).index_select(0, INDEX[:0])
    expected = {("index_add", "served"): 2, ("index_select", "a tensor is empty"): 1}
    assert sk.report() == sk.report(reset=True) == expected
    assert not sk.report()


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
def test_an_earlier_override_is_the_fallback_and_comes_back():
    """PyTorch has one of its own, for scatter_add on CUDA."""
    calls = []

    def earlier(keys, *args):
        calls.append(args[2].numel())
        return native.call_boxed(keys, *args)

    native = torch.library.get_kernel("aten::scatter_add", "CPU")
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("scatter_add", earlier, "CPU", with_keyset=True)
        with sk.enable():
            assert VALUES.scatter_add(0, INDEX, VALUES).tolist() == [3, 7, 4]
            assert VALUES.scatter_add(0, INDEX[:0], VALUES).tolist() == [1, 2, 4]
        assert calls == [0]
        assert VALUES.scatter_add(0, INDEX, VALUES).tolist() == [3, 7, 4]
        assert calls == [0, 3]


class Passing(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **kwargs or {})


class Undispatching(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        with no_dispatch():
            return function(*args, **kwargs or {})


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
@pytest.mark.parametrize("name", ["scatter_add", "scatter_add_"])
def test_an_earlier_override_is_reached_under_no_dispatch(name):
    calls = []

    def earlier(keys, *args):
        calls.append(args[2].numel())
        return native.call_boxed(keys, *args)

    def call_both_ways(index):
        plain, special = VALUES.clone(), VALUES.clone().as_subclass(Undispatching)
        with Passing(), no_dispatch():
            first = getattr(plain, name)(0, index, VALUES)
        second = getattr(special, name)(0, index, VALUES)
        with no_dispatch():
            return [x.as_subclass(torch.Tensor).tolist() for x in (first, second)]

    native = torch.library.get_kernel(f"aten::{name}", "CPU")
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(name, earlier, "CPU", with_keyset=True)
        with sk.enable():
            assert call_both_ways(INDEX[:0]) == [[1, 2, 4]] * 2
        assert call_both_ways(INDEX) == [[3, 7, 4]] * 2
    assert calls == [0, 0, 3, 3]


def test_threads_share_the_overrides():
    with sk.enable(), concurrent.futures.ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda scale: add(VALUES * scale).tolist(), range(400)))
    assert sums == [[2 * scale, 5 * scale] for scale in range(400)]
    assert sk.report() == {("index_add", "served"): 400}


def loss(values):
    return (add(values) ** 2).index_select(0, INDEX).sum() + values[INDEX].prod()


def in_inference_mode():
    with torch.inference_mode():
        return loss(VALUES.clone().index_add_(0, INDEX, VALUES))


def in_deterministic_mode():
    torch.use_deterministic_algorithms(True)
    try:
        return torch.func.grad(loss)(VALUES)
    finally:
        torch.use_deterministic_algorithms(False)


def compiled():
    torch.compiler.reset()
    values = VALUES.clone().requires_grad_()
    result = torch.compile(loss, backend="aot_eager", fullgraph=True)(values)
    return result.detach(), torch.autograd.grad(result, values)


def traced(tracer):
    graph = tracer(loss)
    sk.report(reset=True)
    return graph(VALUES + 1)


CONTEXTS = {
    "vmap": lambda: torch.vmap(loss)(torch.stack([VALUES, -VALUES])),
    "hessian": lambda: torch.func.hessian(loss)(VALUES),
    "double backward": lambda: torch.autograd.functional.hessian(loss, VALUES),
    "functionalize": lambda: torch.func.functionalize(loss)(VALUES),
    "autocast": lambda: torch.autocast("cpu")(loss)(VALUES),
    "inference mode": in_inference_mode,
    "deterministic mode": in_deterministic_mode,
    "compile": compiled,
    "jit.trace": lambda: traced(lambda f: torch.jit.trace(f, VALUES)),
    "make_fx": lambda: traced(lambda f: torch.fx.experimental.proxy_tensor.make_fx(f)(VALUES)),
    "parameter": lambda: loss(torch.nn.Parameter(VALUES)).detach(),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("context", CONTEXTS)
def test_calls_are_served_in(context):
    expected = CONTEXTS[context]()
    with sk.enable():
        torch.testing.assert_close(CONTEXTS[context](), expected, rtol=0, atol=0)
    # vmap turns an index_select into a gather along the last dimension, which is left to PyTorch.
    assert {outcome for operator, outcome in sk.report() if operator != "gather"} == {"served"}


def test_dynamo_does_not_trace_an_override_that_runs_between_graphs():
    graphs = []
    eagerly = torch.compiler.disable(add, recursive=False)
    torch.compiler.reset()
    with sk.enable():
        function = torch.compile(
            lambda x: eagerly(x + 1), backend=lambda graph, _: graphs.append(graph) or graph
        )
        assert function(VALUES).tolist() == [3, 7]
    assert len(graphs) == 1
    assert sk.report() == {("index_add", "served"): 1}
    assert "_overrides" not in str(torch._dynamo.utils.graph_break_reasons)


def test_modes_and_subclasses_see_only_the_operators():
    seen = []

    class Functions(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    class Operators(TorchDispatchMode):
        __torch_dispatch__ = Functions.__torch_function__

    class Subclass(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    def run():
        seen.clear()
        values = VALUES.as_subclass(Subclass)
        with Functions(), Operators():
            types = [type(add(values)), type(torch.ops.aten.index_select(values, 0, INDEX))]
        return types, list(seen)

    expected = run()
    with sk.enable():
        assert run() == expected
    assert sk.report() == {("index_add", "served"): 1, ("index_select", "served"): 1}


def test_autograd_notices_a_change_in_place():
    values = VALUES.clone().requires_grad_().exp()
    with sk.enable():
        values.index_add_(0, INDEX, VALUES)
    assert sk.report() == {("index_add_", "served"): 1}
    with pytest.raises(RuntimeError, match="is at version 1; expected version 0"):
        values.sum().backward()


def test_a_tables_gradient_is_not_copied():
    table, addresses = torch.ones(4, 2, requires_grad=True), []
    with sk.enable():
        rows = functional.embedding(INDEX, table)
        rows.grad_fn.register_hook(lambda grads, _: addresses.append(grads[0].data_ptr()))
        rows.sum().backward()
    assert sk.report()["embedding_dense_backward", "served"] == 1
    assert addresses == [table.grad.data_ptr()]
