"""Puts skatter into PyG, and takes it out again.

Three of PyG's functions and two methods of MessagePassing are replaced. The generated `propagate`
and the layers stay as they are. TorchScript and torch.compile see PyG's own code throughout.
"""

from __future__ import annotations

import functools
import inspect
import threading
import types
from collections.abc import Callable
from typing import Any, TypeVar

import torch_geometric
from torch import Tensor
from torch.compiler import is_compiling
from torch_geometric import utils
from torch_geometric.nn import MessagePassing

from skatter.pyg import _serve
from skatter.pyg._layer_call import LayerCall, forget_plans
from skatter.torch._context import is_deferred, is_eager, private

_dynamo_callback = private("_C._dynamo.eval_frame.get_eval_frame_callback")
_skip_code = private("_dynamo.eval_frame.skip_code")

_VERSION = "2.8"
_FUNCTIONS = ("scatter", "segment", "softmax")
# PyG calls this only in eager mode, so TorchScript never compiles what is put in its place.
_GATHER = "_index_select_safe"

_F = TypeVar("_F", bound=Callable[..., Any])

_undo: list[Callable[[], None]] = []
_lock = threading.Lock()


def check_pyg() -> None:
    """Raises unless PyG is the version whose rules _serve follows, with the functions it had."""
    version = torch_geometric.__version__
    if version.split(".")[:2] != _VERSION.split("."):
        raise RuntimeError(
            f"skatter.pyg supports PyTorch Geometric {_VERSION}, but this is {version}. "
            "skatter.torch.enable() works with any version."
        )
    if are_applied():
        return
    pairs = {x: (getattr(utils, x, None), getattr(_serve, x)) for x in _FUNCTIONS}
    pairs[_GATHER] = (vars(MessagePassing).get(_GATHER), _serve.lift)
    unknown = [name for name, (theirs, ours) in pairs.items() if not _is_like(theirs, ours)]
    if "__call__" in vars(MessagePassing):
        unknown.append("MessagePassing.__call__")
    if unknown:
        raise RuntimeError(
            f"skatter.pyg does not know this PyTorch Geometric {version}, whose "
            f"{' and '.join(unknown)} has been changed or replaced."
        )


def _is_like(theirs: Any, ours: Any) -> bool:
    """Whether `theirs` is a plain function of PyG's own, with the parameters of `ours`."""
    if not inspect.isfunction(theirs) or theirs.__closure__ is not None:
        return False
    if not theirs.__globals__["__name__"].startswith("torch_geometric."):
        return False
    names = [list(inspect.signature(f).parameters)[1:] for f in (theirs, ours)]
    return names[0] == names[1] and theirs.__defaults__ == ours.__defaults__


def are_applied() -> bool:
    return bool(_undo)


def switch(on: bool) -> None:
    with _lock:
        if on and not _undo:
            for name in _FUNCTIONS:
                _undo.append(_divert(getattr(utils, name), getattr(_serve, name)))
            gather = getattr(MessagePassing, _GATHER)
            setattr(MessagePassing, _GATHER, _or_else(_serve.lift, gather))
            _undo.append(lambda: setattr(MessagePassing, _GATHER, gather))
            MessagePassing.__call__ = _call_layer
            _undo.append(lambda: delattr(MessagePassing, "__call__"))
        elif not on:
            while _undo:
                _undo.pop()()
            forget_plans()


def _no_graph_of_its_own(function: _F) -> _F:
    """Lets torch.compile trace through a function, but never start a graph at it.

    All layers share these wrappers, so after graph breaks they would use up its recompilations.
    """
    _skip_code(function.__code__)
    return function


@_no_graph_of_its_own
def _is_plain_call() -> bool:
    # The callback is set while compiled code runs, including the Python between its graphs.
    return not is_compiling() and _dynamo_callback() is None and is_eager()


@_no_graph_of_its_own
def _call_layer(layer: MessagePassing, /, *args: Any, **kwargs: Any) -> Any:
    call = super(MessagePassing, layer).__call__
    if not _is_plain_call():
        return call(*args, **kwargs)
    with LayerCall(layer, (*args, *kwargs.values())):
        return call(*args, **kwargs)


def _or_else(serve: Callable[..., Tensor | None], original: Any) -> Callable[..., Tensor]:
    @_no_graph_of_its_own
    def call(*args: Any, **kwargs: Any) -> Tensor:
        if _is_plain_call():
            try:
                if (result := serve(*args, **kwargs)) is not None:
                    return result
            except (IndexError, TypeError, ValueError) as error:
                # If skatter has refused these arguments, PyG's own code decides what they mean.
                if is_deferred(error):
                    raise
        return original(*args, **kwargs)

    return call


def _divert(function: Any, serve: Callable[..., Tensor | None]) -> Callable[[], None]:
    """Gives a function new code, and returns what undoes that.

    Dozens of PyG's modules have imported these functions by name, and so has the user's program.
    Only a change to the function object itself reaches them all.
    """
    code, scope = function.__code__, function.__globals__
    original = types.FunctionType(code, scope, None, function.__defaults__)
    for name in functools.WRAPPER_ASSIGNMENTS:
        setattr(original, name, getattr(function, name))

    # The new code runs with the globals of PyG's module. It has the old code's parameters, since
    # torch.compile remembers those for each function object.
    target, parameters = (
        f"_skatter_{code.co_name}",
        ", ".join(inspect.signature(function).parameters),
    )
    scope[target] = _or_else(serve, original)
    module = compile(
        f"def {code.co_name}({parameters}): return {target}({parameters})", "<skatter.pyg>", "exec"
    )
    function.__code__ = module.co_consts[0]
    _no_graph_of_its_own(function)
    # These lead `inspect` and TorchScript to PyG's source.
    function.__wrapped__ = original
    function.__prepare_scriptable__ = lambda: original

    def undo() -> None:
        function.__code__ = code
        del function.__wrapped__, function.__prepare_scriptable__, scope[target]

    return undo
