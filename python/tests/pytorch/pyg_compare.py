"""Runs PyTorch Geometric with skatter off and on, and compares the two."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

import skatter.pyg

NODES, EDGES, WIDTH = 7, 24, 4


def values(*shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
    return torch.randn(shape).to(dtype).requires_grad_()


def graph(sources: int = NODES, targets: int = NODES) -> Tensor:
    """Returns unsorted edges with repeats and loops, of which none leads to the last target."""
    return torch.stack([torch.randint(sources, (EDGES,)), torch.randint(targets - 1, (EDGES,))])


def outputs_and_gradients(run: Callable[[], Any], inputs: list[Tensor]) -> list[Any]:
    torch.manual_seed(1)
    outputs = [x for x in tree_leaves(run()) if isinstance(x, Tensor)]
    # Drawing these after the run also shows that it took as many random numbers.
    losses = [(x * torch.randn(x.shape)).sum() for x in outputs if x.requires_grad]
    gradients = torch.autograd.grad(losses, inputs, allow_unused=True) if losses else ()
    return [*outputs, *gradients]


def compare(run: Callable[[], Any], inputs: Iterable[Tensor] = (), **tolerances: float) -> set[str]:
    """Asserts equal outputs, strides and gradients, and returns the outcomes that were reported."""
    inputs = [x for x in inputs if x.requires_grad]
    assert not skatter.pyg.is_enabled()
    expected = outputs_and_gradients(run, inputs)
    skatter.pyg.report(reset=True)
    with skatter.pyg.enable():
        actual = outputs_and_gradients(run, inputs)
    assert expected
    torch.testing.assert_close(actual, expected, equal_nan=True, **tolerances)
    assert (type(actual[0]), actual[0].stride()) == (type(expected[0]), expected[0].stride())
    return {outcome for _, outcome in skatter.pyg.report()}
