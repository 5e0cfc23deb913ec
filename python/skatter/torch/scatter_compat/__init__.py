"""torch_scatter's functions, on skatter's kernels.

    import skatter.torch.scatter_compat as torch_scatter

The modules, signatures and habits are those of torch_scatter 2.1.2 on the CPU. The manual's page on
moving from it lists the differences.

TorchScript compiles this package, so all of it keeps to TorchScript's subset of Python, apart from
`_kernels` and what is marked `torch.jit.unused`.
"""

import sys
from types import ModuleType

import torch.fx

from skatter.torch.scatter_compat import composite, utils
from skatter.torch.scatter_compat.composite import (
    scatter_log_softmax,
    scatter_logsumexp,
    scatter_softmax,
    scatter_std,
)
from skatter.torch.scatter_compat.scatter import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_sum,
)
from skatter.torch.scatter_compat.segment_coo import (
    gather_coo,
    segment_add_coo,
    segment_coo,
    segment_max_coo,
    segment_mean_coo,
    segment_min_coo,
    segment_sum_coo,
)
from skatter.torch.scatter_compat.segment_csr import (
    gather_csr,
    segment_add_csr,
    segment_csr,
    segment_max_csr,
    segment_mean_csr,
    segment_min_csr,
    segment_sum_csr,
)

# Programs compare this with torch_scatter's releases, so it is not skatter's version.
__version__ = "2.1.2"

__all__ = [
    "__version__",
    "composite",
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
    "utils",
]

# torch.fx.symbolic_trace has no tensors to call these with, so it records each as one node.
for _name in __all__:
    if _name.startswith(("gather", "scatter", "segment")):
        torch.fx.wrap(_name)


class _Package(ModuleType):
    """Keeps a submodule from replacing the function that has its name.

    Where this package is `sys.modules["torch_scatter"]`, Python takes `torch_scatter.scatter` for a
    module that it has not loaded yet, and would bind it here after loading it.
    """

    def __setattr__(self, name: str, value: object) -> None:
        if not (isinstance(value, ModuleType) and name in __all__):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
