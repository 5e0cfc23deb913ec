"""Holds the manual to the product: its examples run, its links resolve, its table is current."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest

import skatter

PAGES = [Path("README.md"), *sorted(Path("docs").rglob("*.md"))]


def examples(page):
    return "\n".join(re.findall(r"^```pycon\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=str)
def test_examples_print_what_the_page_shows(page):
    scope = {"np": np, "skatter": skatter}
    test = doctest.DocTestParser().get_doctest(examples(page), scope, str(page), None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted > 0
    assert results.failed == 0


def test_each_operation_has_an_example():
    shown = "".join(examples(page) for page in Path("docs/operations").glob("*.md"))
    settings = {"__version__", "get_num_threads", "isa", "kernels", "set_num_threads"}
    assert [name for name in set(skatter.__all__) - settings if f".{name}(" not in shown] == []


def test_links_between_pages_resolve():
    for page in PAGES:
        for link in re.findall(r"\]\(([\w./-]+\.md)[)#]", page.read_text()):
            assert (page.parent / link).exists(), f"{page} links to {link}"


def test_support_table_is_the_matrix():
    generated = Path("docs/support.generated.md").read_text()
    assert Path("docs/support.md").read_text() == generated, "./bazelw run //docs:update_support"
