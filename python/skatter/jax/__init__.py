"""skatter's operations as JAX primitives, which work under jit, grad, jvp, vmap and shard_map.

They have the names, keywords and bits of plain skatter's. `segment_sum` and its relatives stand in
for those of `jax.ops`.
"""

from skatter.jax import _compatibility

_compatibility.check()

from skatter.jax import _primitives, _xla
from skatter.jax._backward import (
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
from skatter.jax._functions import (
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
from skatter.jax._ops import segment_max, segment_min, segment_prod, segment_sum

__all__ = [
    "gather",
    "gather_backward",
    "gather_dot",
    "gather_dot_backward",
    "gather_elements",
    "gather_elements_backward",
    "gather_nd",
    "gather_nd_backward",
    "scatter",
    "scatter_backward",
    "scatter_elements",
    "scatter_elements_backward",
    "scatter_nd",
    "scatter_nd_backward",
    "segment_max",
    "segment_min",
    "segment_prod",
    "segment_reduce",
    "segment_reduce_backward",
    "segment_softmax",
    "segment_softmax_backward",
    "segment_sum",
    "sparse_softmax",
    "sparse_softmax_backward",
    "transpose",
    "unique",
]

_xla.register()
_primitives.register()
