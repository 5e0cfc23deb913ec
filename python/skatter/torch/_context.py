"""What PyTorch is doing around a call: compiling, tracing, transforming or nothing.

PyTorch has no public way to ask some of this, or to give an operator a forward-mode derivative. All
the private names that skatter uses are looked up by `private`, so that a PyTorch which lacks one
fails at import or in `enable`, and not in the middle of a training run.
"""

from __future__ import annotations

import operator
import traceback
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def private(name: str) -> Any:
    """Returns `torch.<name>`."""
    try:
        return operator.attrgetter(name)(torch)
    except AttributeError:
        raise ImportError(
            f"skatter needs torch.{name}, which PyTorch {torch.__version__} does not have. "
            "skatter.torch is tested with PyTorch 2.7 and 2.13, and skatter.pyg with 2.13."
        ) from None


below_autograd = private("_C._AutoDispatchBelowAutograd")
set_forward_mode = private("autograd.forward_ad._set_fwd_grad_enabled")
# Lets an autograd.Function serve one level of torch.func, as a built-in operator's formulas do.
one_level_of_autograd = private("_functorch.utils.enable_single_level_autograd_function")

_KeySet = private("_C.DispatchKeySet")
_active_keys = private("_C._dispatch_tls_local_include_set")
_creation_of_view = private("_C._autograd._get_creation_meta")
private("autograd.forward_ad._current_level")
private("Tensor._base")
private("_subclasses.functional_tensor.FunctionalTensor._inference_mode_base")

# Every tracer, dispatch mode and transform adds a dispatch key to these, so a new one is noticed.
_IN_INFERENCE_MODE = _KeySet(torch.DispatchKey.BackendSelect).raw_repr()
_ORDINARY_KEYS = (
    _IN_INFERENCE_MODE,
    _IN_INFERENCE_MODE | _KeySet(torch.DispatchKey.ADInplaceOrView).raw_repr(),
)


def is_eager() -> bool:
    """Whether at most reverse-mode autograd is watching, so that a call needs no operator."""
    if torch.compiler.is_compiling() or forward_ad._current_level >= 0:
        return False
    return _active_keys().raw_repr() in _ORDINARY_KEYS


def is_portable() -> bool:
    """Whether a graph is being recorded that has to run without skatter."""
    if torch.jit.is_tracing():
        return True
    if torch.compiler.is_dynamo_compiling() or not torch.compiler.is_exporting():
        return False
    # In PyTorch 2.7, torch.onnx.is_in_onnx_export() knows only of the TorchScript exporter.
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return torch.onnx.is_in_onnx_export() or "torch.onnx" in callers


def has_memory(x: Tensor) -> bool:
    """Whether a tensor is no more than its storage, so that skatter can be handed it as it is.

    That is not so for subclasses, meta and sparse tensors, the wrappers of torch.func, or the
    tensors of zeros that autograd makes. PyTorch's dispatcher knows what to do with each.
    """
    if type(x) is not Tensor and type(x) is not torch.nn.Parameter:
        return False
    try:
        return x.untyped_storage().data_ptr() != 0 or not x.is_meta
    except RuntimeError:
        return False


def has_tangent(x: Tensor) -> bool:
    # A compiled graph opens its level of forward mode behind forward_ad's back. There is only one.
    return forward_ad.unpack_dual(x, level=0).tangent is not None


def base_of(x: Tensor) -> Tensor:
    """Returns the tensor that autograd or the compiler knows `x` to be a view of, or else `x`."""
    base = getattr(x, "_inference_mode_base", None) if x._base is None else x._base
    return x if base is None else base


def is_frozen_view(x: Tensor) -> bool:
    """Whether autograd cannot record a change to this view, as for one from `unbind`."""
    return x._base is not None and _creation_of_view(x).name != "DEFAULT"


def is_deferred(error: Exception) -> bool:
    """Whether it is the fault of an earlier call on a GPU, and says nothing about this one."""
    return hasattr(error, "is_deferred")
