"""Four PixelCNNs, one for each quarter turn of the grid (Schlagenhauf, Xia and Fleischer).

Their parameters are stacked, so training and decoding run under `vmap` in one XLA call.
Shape legend: 4 directions, S the longer side, B batch, K classes.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import UNKNOWN
from hallucinate_jax.methods.decoding import decode
from hallucinate_jax.methods.interface import (
    WHOLE,
    Batch,
    Method,
    Objective,
    Outcome,
    Stage,
    Variables,
    prior_table,
)
from hallucinate_jax.methods.losses import log_likelihood, mean_where
from hallucinate_jax.nets.pixelcnn import PixelCNN
from hallucinate_jax.nets.position import position_features
from hallucinate_jax.nets.rows import unfused

# The corner of the unturned grid at which each direction starts.
DIRECTIONS = ("from top left", "from top right", "from bottom right", "from bottom left")
RULES = ("mean", "product", "near_mean", "near_product")


def turn(x: jax.Array, padding: float) -> jax.Array:
    """The quarter turns of x [..., rows, columns], padded right and below: [4, ..., S, S]."""
    side = max(x.shape[-2:])

    def square(x: jax.Array) -> jax.Array:
        spare = [(0, 0)] * (x.ndim - 2) + [(0, side - size) for size in x.shape[-2:]]
        return jnp.pad(x, spare, constant_values=padding)

    return jnp.stack([square(jnp.rot90(x, turns, (-2, -1))) for turns in range(4)])


def turn_back(turned: jax.Array, space: Sequence[int]) -> jax.Array:
    """[4, ..., S, S] as [4, ..., rows, columns], all the same way up again."""
    sizes = enumerate([space, space[::-1]] * 2)
    return jnp.stack([jnp.rot90(turned[k, ..., :h, :w], -k, (-2, -1)) for k, (h, w) in sizes])


def turned_inputs(grids: jax.Array) -> tuple[jax.Array, jax.Array]:
    """What each direction's network takes for grids [B, rows, columns]."""
    position = jnp.moveaxis(position_features(grids.shape[1:]), -1, 0)[:, None]
    return unfused(lambda *given: tuple(map(turn, given, (UNKNOWN, 0))), grids, position)


def nearness(grids: jax.Array) -> jax.Array:
    """Weights [4, B, rows, columns]: 1/distance to the known cells above and to the left."""
    known = turn(grids != UNKNOWN, False)
    weight = jnp.zeros(known.shape)
    for axis in (2, 3):
        index = jax.lax.broadcasted_iota(jnp.int32, known.shape, axis)
        last_known = jax.lax.cummax(jnp.where(known, index, -4 * known.shape[axis]), axis)
        weight += 1 / jnp.maximum(index - last_known, 1)
    weight = turn_back(weight, grids.shape[1:])
    return weight / weight.sum(axis=0, keepdims=True)


def combine(log_probabilities: jax.Array, grids: jax.Array, rule: str) -> jax.Array:
    """Probabilities [B, rows, columns, K] from the four directions' [4, K, B, rows, columns]."""
    weights: Any = nearness(grids)[:, None] if rule.startswith("near") else [0.25] * 4
    values = jnp.exp(log_probabilities) if rule.endswith("mean") else log_probabilities
    total: Any = sum(weight * each for weight, each in zip(weights, values, strict=True))
    total = total if rule.endswith("mean") else jax.nn.softmax(total, axis=0)
    return unfused(lambda total: jnp.moveaxis(total, 0, -1), total)


@dataclasses.dataclass(frozen=True)
class Quadro:
    """The `method` section of a quadro config; docs/configs.md describes the fields."""

    combine: str

    def build(self, network: Mapping[str, Any], classes: int) -> Method:
        if self.combine not in RULES:
            raise InputError(f"method.combine: {self.combine!r} is not one of {RULES}")
        net = PixelCNN(classes=classes, **network)

        def init(key: jax.Array, grids: jax.Array) -> Variables:
            stacked = jax.vmap(net.init)(jax.random.split(key, 4), *turned_inputs(grids))
            return {"pixelcnns": dict(stacked)}

        def cell_likelihoods(variables: Variables, grids: jax.Array) -> tuple[jax.Array, jax.Array]:
            turned, position = turned_inputs(grids)
            logits: Any = jax.vmap(net.apply)(variables["pixelcnns"], turned, position)
            return log_likelihood(logits, turned, axis=1), turned != UNKNOWN

        def loss(variables: Variables, batch: Batch, key: jax.Array) -> tuple[jax.Array, Outcome]:
            nll = -mean_where(*cell_likelihoods(variables, batch["prior"]["grids"]))
            return nll, Outcome({}, {"bits_per_cell": nll / jnp.log(2)})

        def log_likelihoods(variables: Variables, grids: jax.Array) -> dict[str, jax.Array]:
            each = cell_likelihoods(variables, grids)[0].sum(axis=(2, 3))
            mixture = jax.nn.logsumexp(each, axis=0) - jnp.log(4)
            return {WHOLE: mixture, **dict(zip(DIRECTIONS, each, strict=True))}

        def decode_all(
            variables: Variables, grids: jax.Array, key: jax.Array | None = None
        ) -> jax.Array:
            turned, position = turned_inputs(grids)
            fill = turn(grids == UNKNOWN, False)
            shape = (4, classes, *turned.shape[1:])
            noise = None if key is None else jax.random.gumbel(key, shape)
            _, logits = jax.vmap(functools.partial(decode, net))(
                variables["pixelcnns"], turned, fill, position, noise
            )
            return jax.nn.log_softmax(unfused(lambda x: turn_back(x, grids.shape[1:]), logits), 1)

        def predict(
            variables: Variables, grids: jax.Array, key: jax.Array | None = None
        ) -> jax.Array:
            return combine(decode_all(variables, grids, key), grids, self.combine)

        def predict_parts(variables: Variables, grids: jax.Array) -> dict[str, jax.Array]:
            each = decode_all(variables, grids)
            whole = combine(each, grids, self.combine)
            each = jnp.moveaxis(jnp.exp(each), 1, -1)
            return {WHOLE: whole, **dict(zip(DIRECTIONS, each, strict=True))}

        stages = (Stage((Objective(loss, ("pixelcnns",)),)),)
        return Method(
            init,
            prior_table,
            stages,
            predict,
            sample=predict,
            predict_parts=predict_parts,
            log_likelihoods=log_likelihoods,
            # A row takes as many passes as the slowest grid beside it needs.
            grids_at_once=1,
        )
