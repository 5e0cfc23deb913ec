"""The operators that `enable` overrides."""

from collections.abc import Callable
from typing import NamedTuple

import torch

from skatter.torch._overrides import _elements, _segments, _slices


class Override(NamedTuple):
    """The forms of one ATen operator, and how skatter computes them.

    `condition` and `kernel` take the tensor to write to, or None for a new result, and then the
    operator's arguments without `out`.
    """

    operators: tuple[str, ...]
    # Returns the reason why skatter does not take the call, or None if it does.
    condition: Callable[..., str | None]
    # May raise until it has written something, and the call then goes to PyTorch.
    kernel: Callable[..., torch.Tensor]
    devices: tuple[str, ...] = ("CPU", "CUDA")


# A gather is repeatable as it is, so it is taken only where skatter is known to be faster.
CPU_ONLY = ("CPU",)

# Forms that are not listed, such as index_put and segment_reduce.out, call one that is.
TABLE = (
    Override(
        ("index_add", "index_add_", "index_add.out"),
        _slices.index_add_condition,
        _slices.index_add,
    ),
    Override(
        ("index_reduce", "index_reduce_", "index_reduce.out"),
        _slices.index_reduce_condition,
        _slices.index_reduce,
    ),
    Override(
        ("index_copy", "index_copy_", "index_copy.out"),
        _slices.index_copy_condition,
        _slices.index_copy,
    ),
    Override(("_index_put_impl_",), _slices.index_put_condition, _slices.index_put),
    Override(
        ("index_select", "index_select.out"),
        _slices.index_select_condition,
        _slices.index_select,
        CPU_ONLY,
    ),
    Override(
        (
            *("scatter.src", "scatter_.src", "scatter.src_out"),
            *("scatter.value", "scatter_.value", "scatter.value_out"),
            *("scatter.reduce", "scatter_.reduce", "scatter.reduce_out"),
            *("scatter.value_reduce", "scatter_.value_reduce", "scatter.value_reduce_out"),
        ),
        _elements.scatter_condition,
        _elements.scatter,
    ),
    Override(
        ("scatter_add", "scatter_add_", "scatter_add.out"),
        _elements.scatter_add_condition,
        _elements.scatter_add,
    ),
    Override(
        ("scatter_reduce.two", "scatter_reduce_.two", "scatter_reduce.two_out"),
        _elements.scatter_reduce_condition,
        _elements.scatter_reduce,
    ),
    Override(("gather", "gather.out"), _elements.gather_condition, _elements.gather, CPU_ONLY),
    Override(("segment_reduce",), _segments.segment_reduce_condition, _segments.segment_reduce),
    Override(
        ("embedding_dense_backward",),
        _segments.embedding_backward_condition,
        _segments.embedding_backward,
    ),
    Override(
        ("_embedding_bag_dense_backward",),
        _segments.embedding_bag_backward_condition,
        _segments.embedding_bag_backward,
    ),
)
