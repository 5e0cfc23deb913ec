"""A `scatter_reduce` that the TorchScript exporter turns into one ONNX node.

That exporter's own translation branches on the rank. With static shapes it then infers a wrong
shape, and ONNX Runtime 1.26 fails on the constants that enter the branches.
"""

from typing import Any

import torch
from torch import Tensor


class _ScatterElements(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, start: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str
    ) -> Tensor:
        return start.scatter_reduce(dim, index, src, reduce)

    @staticmethod
    def symbolic(graph: Any, start: Any, dim: int, index: Any, src: Any, reduce: str) -> Any:
        reduction = {"prod": "mul", "amin": "min", "amax": "max"}[reduce]
        return graph.op("ScatterElements", start, index, src, axis_i=dim, reduction_s=reduction)


def scatter_reduce(start: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str) -> Tensor:
    """For "prod", "amin" and "amax". TorchScript compiles it too, without the first branch."""
    if not torch.jit.is_scripting():  # noqa: SIM102
        if torch.jit.is_tracing() and torch.onnx.is_in_onnx_export():
            return _ScatterElements.apply(start, dim, index, src, reduce)
    return start.scatter_reduce(dim, index, src, reduce)
