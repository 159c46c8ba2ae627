"""A U-Net for grids of any rank and size."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from hallucinate_jax.nets import resample
from hallucinate_jax.nets.layers import Conv, ConvNormRelu


class UNet(nn.Module):
    """Maps [B, *space, C] to [B, *space, outputs].

    Attributes:
        outputs: Channels of the result.
        encoder: Channels of each level, finest first. Levels are a 2x max pool apart.
        decoder: Channels on the way back up, coarsest first; one fewer than `encoder`.
        skips: How many decoder levels, from the coarsest, also see the encoder.
        skip_pooled: Skip from a level's pooled input, as the road paper does, not its output.
        patch: Side of the blocks of cells that the finest level treats as one position.
        encoder_depth: Convolutions in each encoder level.
        decoder_depth: Convolutions in each decoder level.
    """

    outputs: int
    encoder: tuple[int, ...]
    decoder: tuple[int, ...]
    skips: int
    skip_pooled: bool = False
    patch: int = 1
    encoder_depth: int = 2
    decoder_depth: int = 2

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        def block(x: jax.Array, features: int, depth: int, upsample: bool = False) -> jax.Array:
            for layer in range(depth):
                x = ConvNormRelu(features, train=train, upsample=upsample and not layer)(x)
            return x

        space = x.shape[1:-1]
        stride = self.patch * 2 ** len(self.decoder)
        x = jnp.pad(x, [(0, 0), *((0, -size % stride) for size in space), (0, 0)])
        x = resample.space_to_depth(jnp.moveaxis(x, 0, -2), self.patch)

        skipped = []
        for level, features in enumerate(self.encoder):
            pooled = resample.max_pool(x) if level else x
            x = block(pooled, features, self.encoder_depth)
            skipped.append(pooled if self.skip_pooled else x)
        for level, features in enumerate(self.decoder):
            if level < self.skips:
                x = jnp.concatenate([resample.upsample(x), skipped[-2 - level]], axis=-1)
            x = block(x, features, self.decoder_depth, upsample=level >= self.skips)

        x = Conv(self.outputs * self.patch ** len(space))(x)
        x = resample.depth_to_space(x, self.patch)[tuple(map(slice, space))]
        return jnp.moveaxis(x, -2, 0)
