"""Makes unchanged PyTorch Geometric models run on skatter's fused kernels.

>>> import torch
>>> import skatter.pyg
>>> from torch_geometric.nn import SimpleConv
>>> with skatter.pyg.enable():
...     SimpleConv()(torch.tensor([[1.0], [2.0]]), torch.tensor([[0, 1], [1, 1]])).tolist()
[[0.0], [3.0]]

PyG gathers a row for each edge, passes the rows through a layer's `message`, and scatters the
result. Here the gather is deferred (_deferred), the products that `message` makes of it are
recorded (_forms), and the scatter runs all three as one kernel (_serve).
"""

from __future__ import annotations

import contextlib
from collections import Counter

import skatter.torch
from skatter.pyg import _layer_call, _patches

__all__ = ["disable", "enable", "is_enabled", "report"]


def enable() -> contextlib.AbstractContextManager[object]:
    """Routes PyG's message passing to skatter in all threads, and calls `skatter.torch.enable()`.

    It takes effect at once, also for models that exist already. In a `with` statement, the earlier
    state comes back at the end of the block.

    Raises:
        RuntimeError: This version of PyG or PyTorch is not supported. Nothing has changed then.
    """
    was_enabled = is_enabled()
    _patches.check_pyg()
    undo = contextlib.ExitStack()
    undo.enter_context(skatter.torch.enable())
    undo.callback(_patches.switch, was_enabled)
    _patches.switch(True)
    return undo


def disable() -> None:
    """Gives PyG its own functions back, frees all plans, and calls `skatter.torch.disable()`."""
    _patches.switch(False)
    skatter.torch.disable()


def is_enabled() -> bool:
    """Whether PyG's message passing goes to skatter."""
    return _patches.are_applied()


def report(reset: bool = False) -> Counter[tuple[str, str]]:
    """Counts what became of the rows that layers asked for, by the layer's class name and outcome.

    The outcome is "fused" for an aggregation that read the nodes' rows directly, "dot" for a dot
    product that did, and "gathered" for a tensor with a row for each edge that had to be built.
    With `reset`, the counts start again from zero.
    """
    counts = _layer_call.OUTCOMES.copy()
    if reset:
        _layer_call.OUTCOMES.clear()
    return counts
