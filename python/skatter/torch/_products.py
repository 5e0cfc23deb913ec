"""The derivatives of a product that the kernels lack: the second, and that of complex terms.

A term's gradient is the product of the other terms in its group. Dividing the whole product by the
term would fail at zeros and where it underflows, so the terms are sorted by group and multiplied
from both ends. The scan uses PyTorch's operators, which makes it differentiable in turn, to any
order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Dual(NamedTuple):
    """Values, and how they change along some direction."""

    values: Tensor
    tangents: Tensor

    def map(self, function: Callable[[Tensor], Tensor]) -> Dual:
        return Dual(function(self.values), function(self.tangents))

    def times(self, other: Dual) -> Dual:
        tangents = self.tangents * other.values + self.values * other.tangents
        return Dual(self.values * other.values, tangents)

    def or_one(self, keep: Tensor) -> Dual:
        """Replaces the rows that are not to be kept with the constant 1."""
        keep = keep.reshape(len(keep), *[1] * (self.values.ndim - 1))
        return Dual(torch.where(keep, self.values, 1), torch.where(keep, self.tangents, 0))


def _previous(terms: Dual, ids: Tensor, next_ids: Tensor) -> Dual:
    """Gives row k the term k - 1 if its id is `next_ids[k]`, and otherwise 1."""
    follows = torch.cat([next_ids[:1] != next_ids[:1], ids[:-1] == next_ids[1:]])
    return terms.map(lambda x: x.roll(1, 0)).or_one(follows)


def _running(terms: Dual, ids: Tensor) -> Dual:
    """An inclusive segmented scan of a power of two of sorted terms, in linear work."""
    if len(ids) == 1:
        return terms
    left, right = terms.map(lambda x: x[0::2]), terms.map(lambda x: x[1::2])
    odd = _running(left.or_one(ids[0::2] == ids[1::2]).times(right), ids[1::2])
    even = _previous(odd, ids[1::2], ids[0::2]).times(left)
    shape = terms.values.shape
    return Dual(*(torch.stack(pair, 1).reshape(shape) for pair in zip(even, odd, strict=True)))


def products_of_others(terms: Dual, ids: Tensor) -> Dual:
    """Returns, for each row, the product of the other rows with its id. A negative id gives 0.

    The result has double precision, so that products of float32 terms seldom leave the range.
    """
    count = int(ids.shape[0])
    wide = torch.promote_types(terms.values.dtype, torch.float64)
    # Rows in no group are 1, and fill the scan up to a power of two.
    padding = (1 << max(count - 1, 0).bit_length()) - count
    terms = terms.map(lambda x: torch.cat([x.to(wide), x.new_ones(padding, *x.shape[1:]).to(wide)]))
    ids = torch.cat([ids, ids.new_full((padding,), -1)])
    terms = terms.or_one(ids >= 0)

    def before(order: Tensor) -> Dual:
        groups = ids[order]
        running = _running(terms.map(lambda x: x.index_select(0, order)), groups)
        places = order.argsort()[:count]
        return _previous(running, groups, groups).map(lambda x: x.index_select(0, places))

    order = ids.argsort(stable=True)
    others = before(order).times(before(order.flip(0)))
    grouped = (ids[:count] >= 0).reshape(count, *[1] * (others.values.ndim - 1))
    return others.map(lambda x: torch.where(grouped, x, 0))
