"""A gated PixelCNN (van den Oord et al.), whose two stacks can also run one row at a time.

Activations are [rows, columns, batch, channels]. Causality comes from shifting and one-sided
padding, so there is no mask on the weights and no wasted multiplication.
"""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

from hallucinate_jax.nets.conv import convolve

_UNIT_NORMAL = nn.initializers.normal(1.0)


def _shift(x: jax.Array, axis: int) -> jax.Array:
    """x moved one cell down (axis 0) or to the right (axis 1), with zeros coming in."""
    return jax.lax.pad(x, 0.0, [(1, -1, 0) if a == axis else (0, 0, 0) for a in range(x.ndim)])


def _gate(x: jax.Array) -> jax.Array:
    """tanh(value) * sigmoid(2 * gate), with one tanh for both halves."""
    value, gate = jnp.split(jnp.tanh(x), 2, axis=-1)
    return value * (0.5 + 0.5 * gate)


class _Layer(nn.Module):
    """One gated layer of each stack."""

    features: int

    def setup(self) -> None:
        shape = (1, 3, 2 * self.features, 2 * self.features)
        self.vertical_kernel = self.param("vertical", nn.initializers.lecun_normal(), shape)
        self.link = nn.Dense(2 * self.features)
        self.along_row = nn.Dense(2 * self.features, use_bias=False)
        self.residual = nn.Dense(self.features, use_bias=False)

    def vertical(self, v: jax.Array, above: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A 2x3 convolution over a row and the one above; also what it tells the other stack."""
        v = v + _gate(convolve(jnp.concatenate([above, v], axis=-1), self.vertical_kernel))
        return v, self.link(v)

    def horizontal(self, h: jax.Array, link: jax.Array) -> jax.Array:
        """A 1x2 convolution over a cell and the one to its left."""
        pair = jnp.concatenate([_shift(h, 1), h], axis=-1)
        return h + self.residual(_gate(self.along_row(pair) + link))


class PixelCNN(nn.Module):
    """Logits of each cell given those before it in raster order.

    A cell sees `depth` + 1 cells to its left, and as many rows above it, each for at least
    `depth` columns to both sides. Grids are [rows, columns, B] class ids, where unknown cells
    count as empty; `position` is [rows, columns, 1, features of the place].
    """

    classes: int
    features: int
    depth: int

    def setup(self) -> None:
        self.embed_above = nn.Dense(self.features, use_bias=False, kernel_init=_UNIT_NORMAL)
        self.embed_left = nn.Dense(self.features, use_bias=False, kernel_init=_UNIT_NORMAL)
        self.embed_position = nn.Dense(self.features)
        self.layers = [_Layer(self.features) for _ in range(self.depth)]
        self.head = nn.Dense(self.classes)

    def __call__(self, grids: jax.Array, position: jax.Array) -> jax.Array:
        return self.logits(jax.nn.one_hot(grids, self.classes), position)

    def logits(self, cells: jax.Array, position: jax.Array) -> jax.Array:
        """The same from one-hot cells, in which it can be differentiated."""
        links, _ = self.vertical(_shift(cells, 0), position)
        return self.horizontal(cells, links)

    def vertical(
        self, cells_above: jax.Array, position: jax.Array, cache: Sequence[jax.Array] | None = None
    ) -> tuple[list[jax.Array], list[jax.Array]]:
        """The vertical stack, from the one-hot row above each row.

        For a single row, `cache` holds each layer's input at the row before.

        Returns:
            Each layer's link to the horizontal stack, and the cache for the next row.
        """
        v = self.embed_above(cells_above) + self.embed_position(position)
        links, inputs = [], []
        for index, layer in enumerate(self.layers):
            inputs.append(v)
            v, link = layer.vertical(v, _shift(v, 0) if cache is None else cache[index])
            links.append(link)
        return links, inputs

    def horizontal(self, cells: jax.Array, links: Sequence[jax.Array]) -> jax.Array:
        """The horizontal stack, in which rows are independent: logits [rows, columns, B, K]."""
        h = _shift(self.embed_left(cells), 1)
        for layer, link in zip(self.layers, links, strict=True):
            h = layer.horizontal(h, link)
        return self.head(h)
