"""What skatter.torch takes and returns, before any derivative."""

import ast
import doctest
import inspect
import os
import re
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from calls import CALLS, assert_same, with_grad

import skatter
import skatter.torch as sk


def test_skatter_alone_does_not_import_torch():
    code = "import sys, skatter; skatter.gather([1], [0]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ)


def test_a_missing_private_name_fails_at_import(monkeypatch):
    monkeypatch.delattr(torch._C, "_dispatch_tls_local_include_set")
    version = re.escape(torch.__version__)
    with pytest.raises(ImportError, match=f"_dispatch_tls_local_include_set.*PyTorch {version}"):
        runpy.run_path(sk._context.__file__)


def test_it_has_all_of_skatters_names():
    own = {"sharded_segment_reduce", "enable", "disable", "is_enabled", "report"}
    assert set(sk.__all__) == {*skatter.__all__, *own}


@pytest.mark.parametrize("name", sorted({call.operation for call in CALLS} | {"unique"}))
def test_it_has_skatters_keywords_and_defaults(name):
    native = ast.parse(f"def {getattr(skatter, name).__doc__.splitlines()[0]}: ...").body[0].args
    defaults = (
        [None] * (len(native.args) - len(native.defaults)) + native.defaults + native.kw_defaults
    )
    expected = [
        (arg.arg, inspect.Parameter.empty if default is None else ast.literal_eval(default))
        for arg, default in zip(native.args + native.kwonlyargs, defaults, strict=True)
    ]
    own = inspect.signature(getattr(sk, name)).parameters.values()
    assert [(x.name, x.default) for x in own if x.name not in ("rule", "sparse_grad")] == expected


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_results_are_those_on_numpy(call):
    variables, indices = call.draw()
    plain = replace(call, options={k: v for k, v in call.options.items() if k != "rule"})
    expected = plain(*(x.numpy() for x in variables + indices), module=skatter)
    expected = torch.utils._pytree.tree_map(torch.from_numpy, expected)
    assert_same(call(*variables, *indices), expected)
    assert_same(call(*with_grad(variables), *indices), expected)
    assert_same(call(*with_grad(variables), *(x.tolist() for x in indices)), expected)
    with torch.no_grad():
        assert_same(call(*map(torch.nn.Parameter, variables), *indices), expected)

    meta = call(*(x.to("meta") for x in variables + indices))
    shape_and_dtype = lambda x: (x.shape, x.dtype)  # noqa: E731
    assert torch.utils._pytree.tree_map(shape_and_dtype, meta) == torch.utils._pytree.tree_map(
        shape_and_dtype, expected
    )


def test_nothing_is_copied():
    table = torch.zeros(4, 6)[:, ::2].T
    assert sk.scatter(table, torch.tensor([2]), 5, out=table) is table
    assert table._base[:, 4].tolist() == [5] * 4
    # A copy of this one would need a terabyte.
    huge = torch.ones(1, 1).expand(2**20, 2**18).requires_grad_()
    assert sk.gather_nd(huge, torch.tensor([[7, 9]])).tolist() == [1]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_an_eager_call_and_its_gradient_need_no_operator(mode):
    x, ids = torch.ones(3, requires_grad=True), torch.tensor([1, 0, 1])
    with torch.autograd.profiler.profile() as profile, mode():
        total = sk.segment_reduce(sk.gather(x, ids), sk.Plan(ids, 2)).sum()
        if total.requires_grad:
            total.backward()
    names = [event.name for event in profile.function_events]
    assert "aten::sum" in names
    assert not any(name.startswith("skatter::") for name in names)


def test_lazy_bits_are_honoured():
    z = torch.tensor([1 + 2j, 3 - 4j])
    assert_same(sk.gather(z.conj(), [1, 0]), z.conj().flip(0).resolve_conj())
    assert_same(sk.gather(z.conj().imag, [1, 0]), torch.tensor([4.0, -2.0]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (torch.ones(2, requires_grad=True), "require gradient"),
        (torch.ones(2).to_sparse(), "layout"),
    ],
)
def test_plain_skatter_still_refuses_what_dlpack_would_lose(data, message):
    with pytest.raises(ValueError, match=f"data cannot be shared.*{message}"):
        skatter.gather(data, [0])


def test_errors_are_skatters():
    x = torch.ones(2, requires_grad=True)
    with pytest.raises(IndexError, match=r"index\[1\] is 2"):
        sk.gather(x, torch.tensor([0, 2]))
    with pytest.raises(TypeError, match="updates is float64"):
        sk.scatter(x, [0], torch.ones(1, dtype=torch.float64))
    for data in [x, x.detach()]:
        with pytest.raises(ValueError, match="rule must be"):
            sk.segment_reduce(data, [0, 0], rule="passthrough")


@pytest.mark.parametrize("requires_grad", [False, True])
def test_unique(requires_grad):
    data = torch.tensor([7.0, 3, 7, 5], requires_grad=requires_grad)
    values, inverse = sk.unique(data, order="first", return_inverse=True)
    assert (values.tolist(), inverse.tolist()) == ([7, 3, 5], [0, 1, 0, 2])


@pytest.mark.parametrize("page", sorted(Path("docs").glob("*torch*.md")), ids=str)
def test_the_manual(page, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    text = "\n".join(re.findall(r"^```pycon\n(.*?)^```", page.read_text(), re.M | re.S))
    results = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {"__name__": "manual"}, str(page), None, 0)
    )
    assert results.attempted > 0
    assert results.failed == 0


def test_the_docstring():
    assert doctest.testmod(sk) == (0, 5)
