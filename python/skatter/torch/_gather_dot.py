"""gather_dot and its gradient, as users call them."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from skatter.torch._dispatch import backward, forward
from skatter.torch._dot import GatherDot
from skatter.torch._forward import Index


def gather_dot(
    a: Tensor,
    b: Tensor,
    a_index: Index,
    b_index: Index,
    *,
    wrap_negative: bool = False,
    out_of_range: str = "error",
    check: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `(a[a_index] * b[b_index]).sum(-1)`, and copies no row. See `skatter.gather_dot`."""
    return forward(GatherDot(a, b, a_index, b_index, wrap_negative, out_of_range, check), out)


def gather_dot_backward(
    grad: Tensor,
    a: Tensor,
    b: Tensor,
    a_index: Index,
    b_index: Index,
    *,
    needs: Sequence[bool] = (True, True),
    out: tuple[Tensor | None, Tensor | None] | None = None,
    **keywords: Any,
) -> tuple[Tensor | None, Tensor | None]:
    """Returns (grad_a, grad_b). See `skatter.gather_dot_backward`."""
    return backward(GatherDot(a, b, a_index, b_index, **keywords), grad, needs, out)
