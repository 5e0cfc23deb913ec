"""What the race of whole training steps takes as a case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from torch import Tensor

# One step of training. It returns the loss.
Step = Callable[[], Tensor]

STOCK = "Stock"
CSR = "CSR"
OURS = "skatter"


@dataclass(frozen=True)
class Case:
    """Each way sets up the same model on the same data, in a process of its own."""

    ways: Mapping[str, Callable[[], Step]]
    target: float  # For the stock way's time over skatter's.
    tolerance: float = 1e-3  # Relative, between the ways' losses.
