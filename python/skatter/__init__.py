"""Fast, deterministic scatter, gather, segment, softmax, unique and transpose kernels.

>>> import skatter
>>> skatter.segment_reduce([1.0, 2.0, 4.0], ids=[0, 2, 0])
array([5., 0., 2.])

They take NumPy, PyTorch, CuPy, JAX and other DLPack arrays, on the CPU or a CUDA GPU. A result has
the same bits on every run, thread count, instruction set and device.
"""

from skatter import _threadpoolctl
from skatter._native import (
    Plan,
    _version,
    gather,
    gather_backward,
    gather_dot,
    gather_dot_backward,
    gather_elements,
    gather_elements_backward,
    gather_nd,
    gather_nd_backward,
    get_num_threads,
    isa,
    kernels,
    scatter,
    scatter_backward,
    scatter_elements,
    scatter_elements_backward,
    scatter_nd,
    scatter_nd_backward,
    segment_reduce,
    segment_reduce_backward,
    segment_softmax,
    segment_softmax_backward,
    set_num_threads,
    sparse_softmax,
    sparse_softmax_backward,
    synchronize,
    transpose,
    unique,
)

__all__ = [
    "Plan",
    "gather",
    "gather_backward",
    "gather_dot",
    "gather_dot_backward",
    "gather_elements",
    "gather_elements_backward",
    "gather_nd",
    "gather_nd_backward",
    "get_num_threads",
    "isa",
    "kernels",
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
    "sparse_softmax",
    "sparse_softmax_backward",
    "synchronize",
    "transpose",
    "unique",
]
__version__: str = _version()

_threadpoolctl.register()
