"""skatter's operations for PyTorch, with autograd, torch.func, torch.compile and autocast.

>>> import torch
>>> import skatter.torch as sk
>>> x = torch.tensor([2.0, 8.0, 8.0], requires_grad=True)
>>> sk.segment_reduce(x, torch.tensor([0, 0, 0]), reduce="max").backward()
>>> x.grad
tensor([0.0000, 0.5000, 0.5000])

Each function takes the arguments of the one with its name in `skatter`, which describes them.
"""

import torch.fx

from skatter import isa, kernels, set_num_threads, synchronize
from skatter._native import _get_torch_num_threads as get_num_threads
from skatter.torch._backward import (
    gather_backward,
    gather_dot_backward,
    gather_elements_backward,
    gather_nd_backward,
    scatter_backward,
    scatter_elements_backward,
    scatter_nd_backward,
    segment_reduce_backward,
    segment_softmax_backward,
    sparse_softmax_backward,
)
from skatter.torch._forward import (
    gather,
    gather_dot,
    gather_elements,
    gather_nd,
    scatter,
    scatter_elements,
    scatter_nd,
    segment_reduce,
    segment_softmax,
    sparse_softmax,
    transpose,
    unique,
)
from skatter.torch._overrides import disable, enable, is_enabled, report
from skatter.torch._plan import Plan
from skatter.torch._sharded import sharded_segment_reduce

__all__ = [
    "Plan",
    "disable",
    "enable",
    "gather",
    "gather_backward",
    "gather_dot",
    "gather_dot_backward",
    "gather_elements",
    "gather_elements_backward",
    "gather_nd",
    "gather_nd_backward",
    "get_num_threads",
    "is_enabled",
    "isa",
    "kernels",
    "report",
    "scatter",
    "scatter_backward",
    "scatter_elements",
    "scatter_elements_backward",
    "scatter_nd",
    "scatter_nd_backward",
    "segment_reduce",
    "segment_reduce_backward",
    "segment_softmax",
    "segment_softmax_backward",
    "set_num_threads",
    "sharded_segment_reduce",
    "sparse_softmax",
    "sparse_softmax_backward",
    "synchronize",
    "transpose",
    "unique",
]

# torch.fx.symbolic_trace has no tensors to call these with, so it records each as one node.
for _name in __all__:
    if _name.startswith(("gather", "scatter", "segment", "sparse", "transpose", "unique")):
        torch.fx.wrap(_name)
