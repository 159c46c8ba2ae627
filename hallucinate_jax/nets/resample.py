"""Changes of resolution at any rank, on activations [*space, batch, channels]."""

import functools
import itertools

import jax
import jax.numpy as jnp


def _split(x: jax.Array, factor: int) -> jax.Array:
    """Each spatial axis as two: blocks, then the `factor` cells of a block."""
    return x.reshape(*(n for size in x.shape[:-2] for n in (size // factor, factor)), *x.shape[-2:])


def _corners(x: jax.Array) -> list[jax.Array]:
    """The cells of every 2x2 block, as one half-size array for each position."""
    starts = itertools.product((0, 1), repeat=x.ndim - 2)
    return [x[tuple(slice(start, None, 2) for start in corner)] for corner in starts]


@jax.custom_vjp
def upsample(x: jax.Array) -> jax.Array:
    """Doubles every spatial axis by repeating cells."""
    *space, batch, channels = x.shape
    spread = jnp.expand_dims(x, range(1, 2 * len(space), 2))
    spread = jnp.broadcast_to(spread, (*(n for size in space for n in (size, 2)), batch, channels))
    return spread.reshape(*(2 * size for size in space), batch, channels)


upsample.defvjp(lambda x: (upsample(x), None), lambda _, dy: (sum(_corners(dy)),))


@jax.custom_vjp
def max_pool(x: jax.Array) -> jax.Array:
    """Halves every spatial axis, keeping the largest value of each block."""
    return functools.reduce(jnp.maximum, _corners(x))


def _max_pool_backward(x: jax.Array, dy: jax.Array) -> tuple[jax.Array]:
    largest = max_pool(x)
    ties = sum((corner == largest).astype(x.dtype) for corner in _corners(x))
    return (jnp.where(x == upsample(largest), upsample(dy / ties), 0),)


max_pool.defvjp(lambda x: (max_pool(x), x), _max_pool_backward)


def space_to_depth(x: jax.Array, factor: int) -> jax.Array:
    """Moves each block of `factor` cells a side into the channels."""
    rank = x.ndim - 2
    x = _split(x, factor).transpose(*range(0, 2 * rank + 1, 2), *range(1, 2 * rank + 2, 2))
    return x.reshape(*x.shape[: rank + 1], -1)


def depth_to_space(x: jax.Array, factor: int) -> jax.Array:
    """The inverse of `space_to_depth`."""
    *space, batch, _ = x.shape
    rank = len(space)
    x = x.reshape(*space, batch, *[factor] * rank, -1)
    x = x.transpose(*(axis for a in range(rank + 1) for axis in (a, rank + 1 + a)))
    return x.reshape(*(size * factor for size in space), batch, -1)
