"""Sends a plain call that was given one of JAX's tracers to skatter.jax.

The extension asks only after a call has failed, and only if the program has imported JAX.
"""

import importlib
import sys
from typing import Any


def has_tracer(arguments: tuple[Any, ...]) -> bool:
    """Looks inside lists and tuples too, each of them once, since a list may hold itself."""
    tracer = getattr(sys.modules.get("jax.core"), "Tracer", None)
    if tracer is None:
        return False
    pending, seen = list(arguments), set()
    while pending:
        x = pending.pop()
        if isinstance(x, tracer):
            return True
        if type(x) in (list, tuple) and id(x) not in seen:
            seen.add(id(x))
            pending += x
    return False


def call(name: str, arguments: tuple[Any, ...], keywords: tuple[str, ...]) -> Any:
    """The last of `arguments` are the values of `keywords`."""
    count = len(arguments) - len(keywords)
    options = dict(zip(keywords, arguments[count:], strict=True))
    if options.pop("out", None) is not None:
        raise ValueError("out cannot be written under a transformation of JAX's; use the result")
    if name == "unique":
        options.setdefault("padded", False)  # With skatter.jax's default, the results would differ.
    return getattr(importlib.import_module("skatter.jax"), name)(*arguments[:count], **options)
