"""The slopes of a product, for the derivatives that the kernels lack.

A term's slope is the product of the other terms in its segment. Dividing the whole product by the
term would fail at zeros, so the terms are sorted by segment and multiplied from both ends.
"""

import jax
import jax.numpy as jnp
from jax import Array


def _products_before(terms: Array, ids: Array) -> Array:
    """Equal ids must be adjacent."""

    def combine(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(left[1] == right[1], left[0], 1) * right[0], right[1]

    running, _ = jax.lax.associative_scan(combine, (terms, ids))
    earlier = jnp.where(ids[:-1] == ids[1:], running[:-1], 1)
    return jnp.concatenate([jnp.ones_like(terms[:1]), earlier])


def products_of_others(terms: Array, ids: Array) -> Array:
    """Returns, for each row, the product of the other rows with its id."""
    order = jnp.argsort(ids)
    terms, ids = terms[order], jnp.expand_dims(ids[order], tuple(range(1, terms.ndim)))
    others = _products_before(terms, ids) * _products_before(terms[::-1], ids[::-1])[::-1]
    return others[jnp.argsort(order)]
