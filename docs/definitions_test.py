"""Runs the definitions that determinism.md prints, and holds the library to their bits."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import skatter

LENGTHS = [1, 2, 3, 13, 100, 600]


@pytest.fixture(params=[np.float32, np.float64])
def manual(request):
    text = Path("docs/determinism.md").read_text()
    scope = {"np": np, "T": request.param}
    exec("\n".join(re.findall(r"^```py\n(.*?)^```", text, re.M | re.S)), scope)
    return SimpleNamespace(**scope)


def segments(manual, spread):
    random = np.random.default_rng(1)
    for length in LENGTHS:
        yield (spread * random.standard_normal((2, length))).astype(manual.T)


def assert_same_bits(actual, expected):
    assert np.asarray(expected).dtype == actual.dtype
    assert actual.tobytes() == np.asarray(expected).tobytes()


@pytest.mark.parametrize("spread", [1, 60])
def test_softmax(manual, spread):
    for x, grad in segments(manual, spread):
        for log, name in [(False, "softmax"), (True, "log_softmax")]:
            options = {"offsets": [0, len(x)], "log": log}
            y = skatter.segment_softmax(x, **options)
            assert_same_bits(y, getattr(manual, name)(x))
            gradient = skatter.segment_softmax_backward(grad, y, **options)
            assert_same_bits(gradient, getattr(manual, f"{name}_backward")(grad, y))


@pytest.mark.parametrize("reduce", ["logsumexp", "var", "std"])
def test_reductions(manual, reduce):
    for x, grad in segments(manual, 5):
        options = {"offsets": [0, len(x)], "reduce": reduce}
        assert_same_bits(skatter.segment_reduce(x, **options), [getattr(manual, reduce)(x)])
        gradient, _ = skatter.segment_reduce_backward(grad[:1], x, **options)
        assert_same_bits(gradient, getattr(manual, f"{reduce}_slopes")(x, grad[0]))


def test_dot(manual):
    for a, b in segments(manual, 1):
        assert_same_bits(skatter.gather_dot(a[None], b[None], [0], [0]), [manual.row_sum(a * b)])
