"""Losses on logits that pass over unknown cells."""

import jax
import jax.numpy as jnp
import optax

from hallucinate_jax.grids import UNKNOWN


def mean_where(values: jax.Array, valid: jax.Array) -> jax.Array:
    """The mean of the valid values, or 0 if there are none."""
    return jnp.where(valid, values, 0).sum() / jnp.maximum(valid.sum(), 1)


def binary_cross_entropy(logits: jax.Array, target: jax.Array) -> jax.Array:
    """The mean of -log p(target) over the known cells of target; both are [B, *space].

    >>> round(float(binary_cross_entropy(jnp.zeros(3), jnp.array([0, 1, 255]))), 3)
    0.693
    """
    losses = optax.sigmoid_binary_cross_entropy(logits, (target == 1).astype(logits.dtype))
    return mean_where(losses, target != UNKNOWN)
