"""Holds the manual to the product: its examples run, its links resolve, its table is current."""

import contextlib
import doctest
import itertools
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import skatter

PAGES = sorted([*Path().glob("*.md"), *Path("docs").rglob("*.md")])
DTYPES = ["?", *"bhilBHIL", "float16", ml_dtypes.bfloat16, *"fdFD"]  # The support table's columns.


def examples(page):
    return "\n".join(re.findall(r"^```pycon\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize(
    "page", [x for x in PAGES if examples(x) and not re.search("torch|pyg", x.name)], ids=str
)
def test_examples_print_what_the_page_shows(page):
    if page.name == "jax.md":
        pytest.importorskip("jax", reason="the AArch64 interpreter has no JAX")
    scope = {"np": np, "skatter": skatter}
    test = doctest.DocTestParser().get_doctest(examples(page), scope, str(page), None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted > 0
    assert results.failed == 0


# The pages whose samples in each language some test runs. This file has the first two languages,
# but for PyTorch's pages, which //python/tests/pytorch has.
TESTED = {
    "pycon": ".*",
    "python": ".*",
    "py": "determinism",  # definitions_test.py
    "c": "c-and-cpp|embedding",  # BUILD cuts these out, or //tests/outside follows the page.
    "cpp": "c-and-cpp|cuda",
    "cmake": "embedding",
    "sh": "embedding",
    "starlark": "embedding",
    "": "architecture",  # A diagram.
}


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_no_sample_is_of_a_kind_that_nothing_runs(page):
    for language in re.findall(r"^```(.*)", page.read_text(), re.M)[::2]:
        assert re.fullmatch(TESTED.get(language, ""), page.stem), language


def test_each_operation_has_an_example():
    shown = "".join(examples(page) for page in Path("docs/operations").glob("*.md"))
    settings = {
        "__version__",
        "get_num_threads",
        "isa",
        "kernels",
        "set_num_threads",
        "synchronize",
    }
    assert [name for name in set(skatter.__all__) - settings if f".{name}(" not in shown] == []


def keywords_of(signature):
    """Each name with its default."""
    signature = re.sub(r": object( \| None)?", "", signature).replace(" = ", "=")
    return re.findall(r"(\w+)(?:=([^,()]+|\(.*?\)))?(?:, |$)", signature.replace("'", '"'))


def test_the_signatures_are_those_of_the_functions():
    text = "".join(page.read_text() for page in PAGES)
    blocks = " ".join(" ".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)).split())
    shown = re.findall(r"(\w+)\(((?:[^()]|\(.*?\))*)\)", blocks)
    assert len(shown) > 10
    for name, signature in shown:
        function = skatter.Plan.__init__ if name == "Plan" else getattr(skatter, name)
        actual = keywords_of(re.search(r"\((?:self, )?(.*)\)", function.__doc__)[1])
        if "..." in signature:
            assert set(keywords_of(signature)) <= set(actual), name
        else:
            assert keywords_of(signature) == actual, name


def test_links_between_pages_resolve():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(
                r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.M
            )
            anchors = [re.sub(r"[^\w -]", "", x).replace(" ", "-").lower() for x in headings]
            assert anchor in ["", *anchors], f"{page} links to {file}#{anchor}"


def support_rows():
    lines = [line for line in Path("docs/support.md").read_text().splitlines() if "✓" in line]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def call(operation, x, reduce):
    """Makes the smallest call of an operation that the support table names."""
    if operation.startswith("gradients"):
        return skatter.scatter_backward(x, x, [0], x, rule=operation.split()[-1])
    if operation == "gather_dot":
        return skatter.gather_dot(x[None], x[None], [0], [0])
    index = [[0]] if operation.endswith("_nd") else [0]
    arguments = {
        "scatter": (x, index, x),
        "sparse": ([[0, 0]], x),
        "transpose": (x,),
        "unique": (x,),
    }.get(operation.split("_")[0], (x, index))
    reduce, _, dtype = reduce.partition(", to ")
    options = {name: value for name, value in [("reduce", reduce), ("dtype", dtype)] if value}
    return getattr(skatter, operation)(*arguments, **options)


@pytest.mark.parametrize("row", support_rows(), ids=lambda row: " ".join(row[:2]))
def test_operations_take_the_dtypes_in_the_support_table(row):
    operations, reduce, *marks = row
    for operation, (dtype, mark) in itertools.product(
        operations.split(", "), zip(DTYPES, marks, strict=True)
    ):
        is_own_dtype = reduce.endswith(f"to {np.dtype(dtype)}")
        with contextlib.nullcontext() if mark or is_own_dtype else pytest.raises(TypeError):
            call(operation, np.ones(1, dtype), reduce)


def test_support_table_is_the_matrix():
    generated = Path("docs/support.generated.md").read_text()
    assert Path("docs/support.md").read_text() == generated, "./bazelw run //docs:update_support"
