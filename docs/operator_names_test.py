"""Holds the calls of operator-names.md to the answers that the frameworks themselves gave."""

import doctest
from pathlib import Path

import numpy as np
import pytest

import skatter

CASES = doctest.DocTestParser().get_examples(Path("docs/operator_names_test.txt").read_text())
NAMES = {
    "np": np,
    "nan": np.nan,
    "inf": np.inf,
    "f": np.float32,
    "V": np.float32([1, 2, 4, 8]),
    "M": np.float32([[1, 2, 3], [4, 5, 6]]),
    "N": np.float32([1, np.nan, 4, 8, np.nan]),
    "Z": np.int32([-7, -2, 3, 4]),
    "LOWEST": np.finfo(np.float32).min,
    "LARGEST": np.finfo(np.float32).max,
    "WRAP": {"wrap_negative": True},
    "DROP": {"out_of_range": "drop"},
    "CLAMP": {"out_of_range": "clamp"},
    "ALL": {"return_index": True, "return_inverse": True, "return_counts": True},
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.source.strip())
def test_a_row_gives_the_answer_of_its_framework(case):
    result = eval(case.source, vars(skatter) | NAMES)
    values = [x.tolist() for x in result] if isinstance(result, tuple) else result.tolist()
    assert repr(values) == case.want.strip()
