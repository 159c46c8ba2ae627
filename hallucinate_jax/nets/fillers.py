"""U-Nets from a partial label grid [B, *space] to class logits [B, *space, K]."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from hallucinate_jax.grids import UNKNOWN
from hallucinate_jax.nets.position import position_features
from hallucinate_jax.nets.unet import Levels, UNet

_REACHES = ((0.5, 0.5), (3, 0.2), (0.2, 3))
_SLOTS_IN_TRAINING, _SLOTS = 6, 16


class ClassFiller(nn.Module):
    """Has a channel for each class, so it learns where each lies and what it looks like."""

    classes: int
    levels: Levels

    @nn.compact
    def __call__(self, grids: jax.Array, train: bool = False) -> jax.Array:
        position = jnp.asarray(position_features(grids.shape[1:]))
        channels = [
            jax.nn.one_hot(grids, self.classes),
            (grids == UNKNOWN)[..., None].astype(jnp.float32),
            jnp.broadcast_to(position, (len(grids), *position.shape)),
        ]
        outputs = UNet(self.levels, self.classes + len(_REACHES))(
            jnp.concatenate(channels, axis=-1), train
        )
        logits = outputs[..., : self.classes]
        for index, reach in enumerate(_REACHES):
            trust = 1 + outputs[..., self.classes + index, None]
            logits += trust * _votes(channels[0], reach)
        return logits


def _votes(one_hot: jax.Array, reach: tuple[float, float]) -> jax.Array:
    """Each class's share of the known cells, weighted down with distance along each axis."""
    for axis, length in enumerate(reach, start=1):
        offsets = np.arange(one_hot.shape[axis])
        weights = np.exp(-np.minimum(np.abs(offsets[:, None] - offsets) / length, 30))
        flat = one_hot.reshape(-1, len(offsets), math.prod(one_hot.shape[axis + 1 :]))
        one_hot = (weights.astype(np.float32)[None] @ flat).reshape(one_hot.shape)
    return one_hot / (one_hot.sum(axis=-1, keepdims=True) + 1e-30)


class RegionFiller(nn.Module):
    """Scores each class in the grid with the same weights, so it can continue any class.

    The classes most seen around the holes each take a slot. All others share one more logit,
    in proportion to how often they turned up in training.
    """

    classes: int
    levels: Levels

    @nn.compact
    def __call__(self, grids: jax.Array, train: bool = False) -> jax.Array:
        batch, *space = grids.shape
        count = min(self.classes, _SLOTS_IN_TRAINING if train else _SLOTS)
        unknown = (grids == UNKNOWN).astype(jnp.float32)
        slots, used = _most_seen(grids, unknown, self.classes, count)

        own = grids[:, None] == jnp.expand_dims(slots, range(2, 2 + len(space)))
        shared = (unknown, *_edges(grids))
        channels = [own.astype(jnp.float32), *(jnp.repeat(x[:, None], count, 1) for x in shared)]
        inputs = jnp.stack(channels, axis=-1).reshape(batch * count, *space, -1)
        logits = UNet(self.levels, 1)(inputs, train).reshape(batch, count, -1)

        placed = jax.nn.one_hot(slots, self.classes) * used[..., None]
        popularity = self.param("popularity", nn.initializers.zeros, (1, self.classes))
        others = jnp.where(placed.any(axis=1), 0, popularity - jnp.log(self.classes))
        logits = jnp.einsum("bsc,bsk->bck", logits, placed) + others[:, None]
        return logits.reshape(batch, *space, self.classes)


def _most_seen(
    grids: jax.Array, unknown: jax.Array, classes: int, count: int
) -> tuple[jax.Array, jax.Array]:
    """The classes that border on holes most, then the largest, and whether each is present."""
    window = (1, *[5] * (grids.ndim - 1))
    near_holes = jax.lax.reduce_window(unknown, 0.0, jax.lax.add, window, [1] * grids.ndim, "SAME")

    def tally(grid: jax.Array, weights: jax.Array) -> jax.Array:
        return jnp.zeros(UNKNOWN + 1).at[grid].add(weights)[:classes]

    seen, slots = jax.lax.top_k(jax.vmap(tally)(grids, near_holes + 0.01), count)
    return slots, seen > 0


def _edges(grids: jax.Array) -> list[jax.Array]:
    """For each axis, the cells whose next neighbour is known and of another class."""
    edges = []
    for axis in range(1, grids.ndim):
        shift = [(-1, 1, 0) if a == axis else (0, 0, 0) for a in range(grids.ndim)]
        after = jax.lax.pad(grids, jnp.array(UNKNOWN, grids.dtype), shift)
        edges.append(((grids != after) & (jnp.maximum(grids, after) != UNKNOWN)) * 1.0)
    return edges
