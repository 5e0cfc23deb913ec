"""The state of one call of a layer, and the plans that outlive it.

A plan is found by comparing its ids with the index at hand, which costs a fraction of building it.
Nothing less is safe: a tensor's version misses changes through `.data` or NumPy, and does not exist
under inference_mode. It also finds the plans of a layer such as GCNConv, which makes an equal
`edge_index` anew in each call. The plans are kept for as long as the `edge_index` that the layer
was called with lives.

The host would have to wait for a GPU to make that comparison. So there each call builds its own.
"""

from __future__ import annotations

import itertools
import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

import skatter.torch as sk
from skatter.torch._context import base_of, private
from skatter.torch._plan import tensor_of

_top_hooks = private("_C._autograd._top_saved_tensors_default_hooks")

INDEX_DTYPES = (torch.int64, torch.int32)
OUTCOMES: Counter[tuple[str, str]] = Counter()

# For each edge_index and each layer, the plans that the layer's last call on that graph used.
_plans_by_graph = WeakIdKeyDictionary()
_plans_lock = threading.Lock()


class _Thread(threading.local):
    call: LayerCall | None = None


_thread = _Thread()


def can_look_at(x: Tensor) -> bool:
    """Whether the host can branch on a tensor's values without waiting for a device."""
    return x.is_cpu


def saved_tensor_hooks() -> object:
    return _top_hooks(False)


def current_call() -> LayerCall | None:
    """Returns the call of a layer that this thread is in, unless a checkpoint has begun inside it.

    The backward pass repeats a checkpoint's work outside the call, and both runs have to save the
    same tensors. A checkpoint shows by its hooks.
    """
    call = _thread.call
    return call if call is not None and call.hooks == saved_tensor_hooks() else None


def forget_plans() -> None:
    with _plans_lock:
        _plans_by_graph.clear()


def _find_edge_index(arguments: Iterable[Any]) -> Tensor | None:
    for x in arguments:
        if isinstance(x, dict):  # Heterogeneous layers take one for each type of edge.
            x = _find_edge_index(x.values())
        if isinstance(x, Tensor) and x.dtype in INDEX_DTYPES and x.ndim == 2 and len(x) == 2:
            return x
    return None


class LayerCall:
    """A context manager, inside which this is `current_call()`."""

    def __init__(self, layer: torch.nn.Module, arguments: Iterable[Any]) -> None:
        self.layer = layer
        self.hooks = saved_tensor_hooks()
        self._name = type(layer).__name__
        self._graph = _find_edge_index(arguments)
        self._used: list[sk.Plan] = []
        # Each plan with its index, which keeps another tensor from taking the same address.
        self._by_identity: dict[object, tuple[sk.Plan, Tensor]] = {}

    def __enter__(self) -> None:
        self._outer, _thread.call = _thread.call, self

    def __exit__(self, *_: object) -> None:
        _thread.call = self._outer
        if self._used:
            with _plans_lock:
                by_layer = _plans_by_graph.setdefault(self._graph, WeakIdKeyDictionary())
                by_layer[self.layer] = self._used
        # A deferred tensor that outlives the call refers to it, and must not keep these alive.
        del self.layer, self._graph, self._used, self._by_identity, self._outer

    def count(self, outcome: str) -> None:
        OUTCOMES[self._name, outcome] += 1

    def plan(self, index: Tensor, count: int) -> sk.Plan:
        """Returns a plan of what `index` holds at this moment."""
        if not can_look_at(index):
            return self._plan_unseen(index, count)
        if self._graph is None:  # The layer holds its graph, or was given it inside an object.
            self._graph = base_of(index)
        with _plans_lock:
            earlier = list(_plans_by_graph.get(self._graph, {}).values())
        for plan in dict.fromkeys(itertools.chain(self._used, *earlier)):
            ids = tensor_of(plan)
            if plan._num_segments == count and ids.device == index.device and ids.equal(index):
                break
        else:
            # A plan that is built under inference_mode may serve a training step later.
            with torch.inference_mode(False):
                plan = sk.Plan(index, count)
        if plan not in self._used:
            self._used.append(plan)
        return plan

    def _plan_unseen(self, index: Tensor, count: int) -> sk.Plan:
        """Within one call, an index that autograd would take for unchanged keeps its plan."""
        if index.is_inference():
            return sk.Plan(index, count, check="deferred")
        key = (index.data_ptr(), index.dtype, index.shape, index.stride(), index._version, count)
        if key not in self._by_identity:
            self._by_identity[key] = sk.Plan(index, count, check="deferred"), index
        return self._by_identity[key][0]
