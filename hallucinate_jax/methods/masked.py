"""A U-Net trained on random holes in complete grids. It sees all sides of a hole at once."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hallucinate_jax.grids import UNKNOWN
from hallucinate_jax.methods.holes import random_holes
from hallucinate_jax.methods.interface import (
    Batch,
    Method,
    Objective,
    Outcome,
    Stage,
    Variables,
    prior_table,
)
from hallucinate_jax.methods.losses import log_likelihood, mean_where
from hallucinate_jax.methods.mirroring import mirror_average
from hallucinate_jax.nets.fillers import ClassFiller, RegionFiller
from hallucinate_jax.nets.unet import Levels

# Known cells count a little, so that the output there is of use for denoising.
_KNOWN_WEIGHT = 0.05


def _importance(holes: jax.Array, focus: float) -> jax.Array:
    """Weighs cells with much in sight more, or large holes' guesswork drowns their gradient."""
    seen = 1.0 - holes
    for axis in range(1, holes.ndim):
        offsets = np.arange(holes.shape[axis])
        blur = np.abs(offsets[:, None] - offsets) <= max(1, holes.shape[axis] // 16)
        seen = jnp.moveaxis(
            jnp.tensordot(blur / blur.sum(1, keepdims=True), seen, (1, axis)), 0, axis
        )
    return 1 + focus * seen**2


@dataclasses.dataclass(frozen=True)
class Masked:
    """The `method` section of a masked config; docs/configs.md describes the fields."""

    share_weights: bool
    focus: float

    def build(self, network: Mapping[str, Any], classes: int) -> Method:
        net = (RegionFiller if self.share_weights else ClassFiller)(classes, Levels(**network))

        def init(key: jax.Array, grids: jax.Array) -> Variables:
            return {"filler": dict(net.init(key, grids))}

        def loss(variables: Variables, batch: Batch, key: jax.Array) -> tuple[jax.Array, Outcome]:
            truth = batch["prior"]["grids"]
            holes = random_holes(key, len(truth), truth.shape[1:])
            observed = jnp.where(holes, UNKNOWN, truth)
            logits, updated = net.apply(
                variables["filler"], observed, train=True, mutable="batch_stats"
            )
            nll = -log_likelihood(logits, truth)
            weights = jnp.where(truth == UNKNOWN, 0, holes * _importance(holes, self.focus))
            hidden = (weights * nll).sum() / jnp.maximum(weights.sum(), 1e-6)
            total = hidden + _KNOWN_WEIGHT * mean_where(nll, observed != UNKNOWN)
            logs = {"bits_per_hidden_cell": hidden / jnp.log(2)}
            return total, Outcome({"filler": dict(updated)}, logs)

        def predict(variables: Variables, grids: jax.Array) -> jax.Array:
            def probabilities(grids: jax.Array) -> jax.Array:
                return jax.nn.softmax(jnp.asarray(net.apply(variables["filler"], grids)))

            return mirror_average(probabilities, grids)

        stages = (Stage((Objective(loss, ("filler",)),)),)
        return Method(init, prior_table, stages, predict, grids_at_once=4)
