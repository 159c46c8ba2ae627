"""Averaging a prediction with that of the grid's mirror image."""

from collections.abc import Callable

import jax
import jax.numpy as jnp


def mirror_average(predict: Callable[[jax.Array], jax.Array], grids: jax.Array) -> jax.Array:
    """The mean of `predict` [B, *space, ...] on grids [B, *space] and, in one pass, mirrored."""
    axis = grids.ndim - 1
    upright, mirrored = jnp.split(predict(jnp.concatenate([grids, jnp.flip(grids, axis)])), 2)
    return (upright + jnp.flip(mirrored, axis)) / 2
