"""How an index is broadcast."""

from torch import Tensor

from skatter.torch.scatter_compat._groups import with_rank


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """Expands `src` to the shape of `other`. A 1-D one lies along `dim`; others start at axis 0."""
    return with_rank(src, other.dim(), dim + other.dim() if dim < 0 else dim).expand_as(other)
