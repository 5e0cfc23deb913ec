"""Routes PyTorch's own operators to skatter.

Each row of `TABLE` replaces PyTorch's CPU or CUDA kernel of an ATen operator. That is the last step
of dispatch, so autograd, vmap and autocast have already done their part, and the backward passes
that they build reach the same rows.

A call that a row does not cover goes to the kernel that was replaced. So does a call that skatter
refuses, which has then written nothing. Bad arguments therefore raise PyTorch's own exceptions.
PyTorch's operators never wait for a GPU to check an index, so these calls defer their faults.
"""

import collections
import contextlib
import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from skatter.torch._context import is_deferred, private
from skatter.torch._overrides._table import TABLE, Override

SERVED = "served"

_no_torch_function = private("_C.DisableTorchFunction")
_no_dispatch_modes = private("utils._python_dispatch._disable_current_modes")
_is_excluded = private("_C._dispatch_tls_is_dispatch_key_excluded")
_unregister = private("library.Library._destroy")

_lock = threading.Lock()
_library: torch.library.Library | None = None
_outcomes: collections.defaultdict[tuple[str, str], int] = collections.defaultdict(int)

# When `disable` removes a kernel, another thread may be inside it, waiting for the GIL. PyTorch
# would free the kernel under that thread, so the latest ones are kept alive here.
_recent_kernels: collections.deque[Any] = collections.deque(maxlen=4096)


def enable() -> contextlib.AbstractContextManager[object]:
    """Makes skatter compute PyTorch's scatters, gathers and embedding gradients, on every thread.

    A program means what it meant before, except for the last bits of float results, which become
    the same on every run. Calling this again changes nothing.

    Returns:
        A context manager. Leaving it restores the state from before this call.

    Raises:
        RuntimeError: This PyTorch is older than 2.9.
    """
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError(
            "skatter.torch.enable() needs PyTorch 2.9 or later, for torch.library.get_kernel, but "
            f"this is PyTorch {torch.__version__}. The rest of skatter.torch works without it"
        )
    restore = contextlib.ExitStack()
    restore.callback(_switch, _switch(True))
    return restore


def disable() -> None:
    """Gives the operators back to PyTorch, however many times `enable` was called."""
    _switch(False)


def is_enabled() -> bool:
    """Whether PyTorch's operators are routed to skatter."""
    return _library is not None


def report(*, reset: bool = False) -> collections.Counter[tuple[str, str]]:
    """Counts the calls that reached skatter under `enable`, by ATen's operator and the outcome.

    The outcome is "served", or else the reason why the call went to PyTorch's kernel.

    Args:
        reset: Whether to start counting from zero afterwards.
    """
    counts = collections.Counter(_outcomes.copy())
    if reset:
        _outcomes.clear()
    return counts


def _switch(on: bool) -> bool:
    """Turns the overrides on or off, and returns whether they were on."""
    global _library
    with _lock:
        was_on = _library is not None
        if on and _library is None:
            _library = _register()
        elif not on and _library is not None:
            _unregister(_library)
            _library = None
        return was_on


def _register() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    devices = {"CPU", "CUDA"} if torch.version.cuda else {"CPU"}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for row in TABLE:
            for operator in row.operators:
                for device in devices.intersection(row.devices):
                    # This may itself be an override, as PyTorch has for scatter_add on CUDA.
                    original = torch.library.get_kernel(f"aten::{operator}", device)
                    router = functools.partial(_router(operator, row), original)
                    library.impl(operator, router, device, with_keyset=True)
                    _recent_kernels.append(torch.library.get_kernel(f"aten::{operator}", device))
    return library


@functools.cache
def _router(operator: str, row: Override) -> Callable[..., torch.Tensor]:
    """The function that the dispatcher calls for one of a row's operators."""
    condition, kernel = row.condition, row.kernel
    in_place = operator.partition(".")[0].endswith("_")

    def route(original: Any, keys: Any, *args: Any, **options: Any) -> torch.Tensor:
        if _library is None:
            return _fall_back(original, keys, args, options, in_place)
        out = options.pop("out", None)
        written = args[0] if in_place else out
        try:
            # Subclasses and modes have seen the operator, and must not see how it is computed.
            with _no_torch_function():
                reason = condition(written, *args, **options)
                if reason is None:
                    result = _run(kernel, written, in_place, args, options)
                    _outcomes[operator, SERVED] += 1
                    return result
        except (IndexError, TypeError, ValueError, RuntimeError, MemoryError) as error:
            if is_deferred(error):
                raise
            reason = "an index is out of range" if isinstance(error, IndexError) else str(error)
        _outcomes[operator, reason] += 1
        if out is not None:
            options["out"] = out
        return _fall_back(original, keys, args, options, in_place)

    _hide_from_dynamo(route)
    return route


def _fall_back(
    original: Any, keys: Any, args: tuple[Any, ...], options: dict[str, Any], in_place: bool
) -> torch.Tensor:
    """Calls the kernel that was replaced, which may itself be written in Python.

    Under `no_dispatch()`, a dispatch mode or a subclass makes PyTorch send a call of such a kernel
    to the function that was registered last. That is skatter's, even after `disable`. So these are
    hidden from the kernel, which would not have used them anyway.
    """
    if not _is_excluded(torch.DispatchKey.Python):
        return original.call_boxed(keys, *args, **options)
    with _no_dispatch_modes(), _no_torch_function():
        plain = [x.as_subclass(torch.Tensor) if isinstance(x, torch.Tensor) else x for x in args]
        result = original.call_boxed(keys, *plain, **options)
    return args[0] if in_place else result


def _hide_from_dynamo(function: Callable[..., object]) -> None:
    """Keeps Dynamo from compiling `function` and its callees when they run between two graphs.

    torch.compiler.disable does the same, but takes seconds to import and adds to every call.
    """
    skip = private("_C._dynamo.eval_frame._FrameAction.SKIP")
    strategy = private("_C._dynamo.eval_frame._FrameExecStrategy")(skip, skip)
    private("_C._dynamo.eval_frame.set_code_exec_strategy")(function.__code__, strategy)


def _run(
    kernel: Callable[..., torch.Tensor],
    written: torch.Tensor | None,
    in_place: bool,
    args: tuple[Any, ...],
    options: dict[str, Any],
) -> torch.Tensor:
    if written is None:
        return kernel(None, *args, **options)
    # PyTorch bumps the version of what an operator writes, and so does skatter. `data` has the same
    # memory but a counter of its own, which leaves PyTorch's as the only bump.
    if in_place:
        target = written.data
        kernel(target, target, *args[1:], **options)
    elif written.numel() > 0:
        kernel(written.data, *args, **options)
    else:
        result = kernel(None, *args, **options)
        if (written.dtype, written.device) != (result.dtype, result.device):
            raise TypeError("out has another dtype or device than the result")
        written.resize_(result.shape).copy_(result)
    return written
