"""Losses on logits that pass over unknown cells."""

import jax
import jax.numpy as jnp

from hallucinate_jax.grids import UNKNOWN


def mean_where(values: jax.Array, valid: jax.Array) -> jax.Array:
    """The mean of the valid values, or 0 if there are none."""
    return jnp.where(valid, values, 0).sum() / jnp.maximum(valid.sum(), 1)


def cross_entropy(logits: jax.Array, target: jax.Array) -> jax.Array:
    """The mean of -log p(target) over the known cells of target [...].

    `logits` is [..., K], or [..., 1] for the binary cross-entropy of two classes.

    >>> round(float(cross_entropy(jnp.zeros((3, 1)), jnp.array([0, 1, 255]))), 3)
    0.693
    """
    if logits.shape[-1] > 1:
        return mean_where(-log_likelihood(logits, target), target != UNKNOWN)
    against = jnp.where(target == 1, -logits[..., 0], logits[..., 0])
    return mean_where(_softplus(against), target != UNKNOWN)


@jax.custom_jvp
def _softplus(x: jax.Array) -> jax.Array:
    """JAX's own calls log1p, which is ten times slower than log on a CPU."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


_softplus.defjvps(lambda dx, _, x: dx * jax.nn.sigmoid(x))


def kl_divergence(mean: jax.Array, log_variance: jax.Array) -> jax.Array:
    """KL(N(mean, variance) || N(0, 1)), averaged over grids and latent dimensions alike.

    >>> float(kl_divergence(jnp.ones((2, 3)), jnp.zeros((2, 3))))
    0.5
    """
    return jnp.mean(mean**2 + jnp.exp(log_variance) - log_variance - 1) / 2


def log_likelihood(logits: jax.Array, target: jax.Array, axis: int = -1) -> jax.Array:
    """log p(target) for logits with their classes along `axis`, or 0 where target is unknown.

    >>> jnp.exp(log_likelihood(jnp.zeros((2, 4)), jnp.array([3, 255]))).tolist()
    [0.25, 1.0]
    """
    chosen = jax.nn.one_hot(target, logits.shape[axis], dtype=bool, axis=axis)
    return jnp.where(chosen, jax.nn.log_softmax(logits, axis), 0).sum(axis)
