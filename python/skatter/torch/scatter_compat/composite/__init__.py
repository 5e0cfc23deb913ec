"""The functions that take more than one reduction."""

from skatter.torch.scatter_compat.composite.logsumexp import scatter_logsumexp
from skatter.torch.scatter_compat.composite.softmax import scatter_log_softmax, scatter_softmax
from skatter.torch.scatter_compat.composite.std import scatter_std

__all__ = ["scatter_log_softmax", "scatter_logsumexp", "scatter_softmax", "scatter_std"]
