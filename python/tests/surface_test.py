"""The public names, and the stub and docstrings that describe them."""

import ast
import ctypes
import doctest
from pathlib import Path

import pytest

import skatter

STUB = ast.parse(Path(skatter.__file__).with_name("_native.pyi").read_text())
FUNCTIONS = [name for name in skatter.__all__ if name != "Plan"]


def public(names):
    return {name for name in names if not name.startswith("_")}


def definitions(scope):
    return [node for node in scope.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def last_definition(scope, name):
    """Of several overloads, the last is the general one."""
    return [node for node in definitions(scope) if node.name == name][-1]


def parameters(function):
    """The names, kinds and defaults, as source text."""
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(function.args)


def native_parameters(function):
    return parameters(ast.parse(f"def {function.__doc__.splitlines()[0]}: ...").body[0])


def test_the_public_names():
    names = {
        "Plan",
        "gather",
        "gather_backward",
        "gather_dot",
        "gather_dot_backward",
        "gather_elements",
        "gather_elements_backward",
        "gather_nd",
        "gather_nd_backward",
        "get_num_threads",
        "isa",
        "kernels",
        "scatter",
        "scatter_backward",
        "scatter_elements",
        "scatter_elements_backward",
        "scatter_nd",
        "scatter_nd_backward",
        "segment_reduce",
        "segment_reduce_backward",
        "segment_softmax",
        "segment_softmax_backward",
        "set_num_threads",
        "sparse_softmax",
        "sparse_softmax_backward",
        "synchronize",
        "transpose",
        "unique",
    }
    assert public(dir(skatter)) == set(skatter.__all__) == names
    assert public(node.name for node in definitions(STUB)) == names


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_stub_of_a_function(name):
    assert parameters(last_definition(STUB, name)) == native_parameters(getattr(skatter, name))


def test_overloads_name_the_same_parameters():
    for node in definitions(STUB):
        if isinstance(node, ast.FunctionDef):
            general = last_definition(STUB, node.name)
            names = [[arg.arg for arg in f.args.args + f.args.kwonlyargs] for f in (node, general)]
            assert names[0] == names[1]


def test_the_stub_of_plan():
    plan = last_definition(STUB, "Plan")
    assert public(node.name for node in definitions(plan)) == public(dir(skatter.Plan))
    assert parameters(last_definition(plan, "__init__")) == native_parameters(skatter.Plan.__init__)


@pytest.mark.parametrize("owner", [skatter, skatter.Plan, skatter.segment_reduce])
def test_the_example_in_a_docstring(owner):
    test = doctest.DocTestParser().get_doctest(owner.__doc__, {"skatter": skatter}, "", None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted > 0
    assert results.failed == 0


def test_kernels_lists_the_instruction_set_in_use():
    rows = skatter.kernels()
    keys = [field.target.id for field in last_definition(STUB, "_Kernel").body]
    assert all(list(row) == keys for row in rows)
    assert skatter.isa() in {row["isa"] for row in rows}


def test_the_c_abi_is_not_exported():
    extension = ctypes.CDLL(skatter._native.__file__)
    assert hasattr(extension, "PyInit__native")
    assert not hasattr(extension, "skatter_segment_reduce")


def test_arguments_are_bound_as_python_binds_them():
    built = "".join(["ax", "is"])  # Unlike a literal, it is not interned.
    assert skatter.gather([[1, 2]], [1], **{built: 1}).tolist() == [[2]]
    assert skatter.gather(index=[1], data=[1, 2]).tolist() == [2]
    assert skatter.segment_reduce([1, 2], ids=[1, 1]).tolist() == [0, 3]


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ([[1]], {}, "missing 1 required positional argument: 'index'"),
        ([[1], [0], 0], {}, "takes 2 positional arguments but 3"),
        ([[1], [0]], {"dim": 0}, "unexpected keyword argument 'dim'"),
        ([[1], [0]], {"index": [0]}, "multiple values for argument 'index'"),
    ],
)
def test_a_call_that_does_not_fit_the_signature(arguments, keywords, words):
    with pytest.raises(TypeError, match=rf"gather\(\).* {words}"):
        skatter.gather(*arguments, **keywords)
