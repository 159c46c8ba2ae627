"""A variational autoencoder: the U-Net's halves, joined by a latent vector instead of skips."""

import dataclasses
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

from hallucinate_jax.nets.layers import kernel_init
from hallucinate_jax.nets.unet import Decoder, Encoder, Levels, block


class LatentEncoder(nn.Module):
    """Maps [B, *space, C] to the mean and log variance of a latent vector, each [B, latent]."""

    levels: Levels
    latent: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> list[jax.Array]:
        pooled = Encoder(self.levels, bottom=False)(x, train)[-1]
        features = jnp.moveaxis(pooled, -2, 0).reshape(len(x), -1)
        return jnp.split(nn.Dense(2 * self.latent, kernel_init=kernel_init)(features), 2, axis=1)


class LatentDecoder(nn.Module):
    """Maps latent vectors [B, latent] to [B, *space, outputs]."""

    levels: Levels
    outputs: int

    @nn.compact
    def __call__(self, code: jax.Array, space: Sequence[int], train: bool = False) -> jax.Array:
        coarsest, features = self.levels.coarsest(space), self.levels.encoder[-1]
        # This stands for the coarsest level's first convolution, at any size of that level.
        x = nn.Dense(int(coarsest.prod()) * features, kernel_init=kernel_init)(code)
        x = jnp.moveaxis(nn.relu(x).reshape(len(code), *coarsest, features), 0, -2)
        x = block(x, features, self.levels.encoder_depth - 1, train)
        return Decoder(dataclasses.replace(self.levels, skips=0), self.outputs)([x], space, train)
