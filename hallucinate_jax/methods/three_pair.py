"""Three-pair training (Lu and Dubbelman): one network, three inputs and targets, one step."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import UNKNOWN
from hallucinate_jax.methods.interface import (
    Batch,
    Method,
    Objective,
    Outcome,
    Stage,
    Tables,
    Variables,
)
from hallucinate_jax.methods.losses import binary_cross_entropy
from hallucinate_jax.methods.preselection import preselect
from hallucinate_jax.nets.unet import UNet


@dataclasses.dataclass(frozen=True)
class ThreePair:
    """The `method` section of a three-pair config; docs/configs.md describes the fields."""

    observation_weight: float
    preselection_weight: float
    masked_prior_weight: float
    preselect_count: int
    preselect_from: int
    noise: float
    clean_share: float
    rehide_share: float
    mirror: bool
    one_hot: bool

    def build(self, network: Mapping[str, Any], classes: int) -> Method:
        if classes != 2:
            raise InputError(f"data.classes: three-pair training needs 2 classes, not {classes}")
        total = self.observation_weight + self.preselection_weight + self.masked_prior_weight
        if not total:
            raise InputError("method: all three loss weights are 0; raise one of them")
        unet = UNet(outputs=1, **network)

        def init(key: jax.Array, grids: jax.Array) -> Variables:
            return {"unet": dict(unet.init(key, self.encode(grids)))}

        def loss(variables: Variables, batch: Batch, key: jax.Array) -> tuple[jax.Array, Outcome]:
            inputs, observed, preselected, prior = self.pairs(batch, key)
            logits, updated = unet.apply(
                variables["unet"], self.encode(inputs), train=True, mutable="batch_stats"
            )
            from_observed, from_prior = logits[0::2, ..., 0], logits[1::2, ..., 0]
            losses = {
                "observation": binary_cross_entropy(from_observed, observed),
                "preselection": binary_cross_entropy(from_observed, preselected),
                "masked_prior": binary_cross_entropy(from_prior, prior),
            }
            weighted = (
                self.observation_weight * losses["observation"]
                + self.preselection_weight * losses["preselection"]
                + self.masked_prior_weight * losses["masked_prior"]
            )
            return weighted / total, Outcome({"unet": dict(updated)}, losses)

        def predict(variables: Variables, grids: jax.Array) -> jax.Array:
            logits = jnp.asarray(unet.apply(variables["unet"], self.encode(grids)))
            ones = jax.nn.sigmoid(logits[..., 0])
            return jnp.stack([1 - ones, ones], axis=-1)

        return Method(init, self.tables, (Stage((Objective(loss, ("unet",)),)),), predict)

    def tables(self, prior: np.ndarray, observed: np.ndarray) -> Tables:
        preselected = preselect(observed, prior[: self.preselect_from], self.preselect_count)
        return {
            "observed": {"grids": observed, "preselected": preselected},
            "prior": {"grids": prior},
        }

    def encode(self, grids: jax.Array) -> jax.Array:
        """The network's input: a channel per class, or the paper's one of 0, 1 and 0.5."""
        if self.one_hot:
            return jax.nn.one_hot(grids, 2)
        return jnp.where(grids == UNKNOWN, 0.5, grids.astype(jnp.float32))[..., None]

    def pairs(self, batch: Batch, key: jax.Array) -> tuple[jax.Array, ...]:
        """The inputs [2B, *space] and the three targets [B, *space].

        Observed grids and masked priors alternate, so that each device keeps its own rows.
        """
        observed, preselected = batch["observed"]["grids"], batch["observed"]["preselected"]
        prior = batch["prior"]["grids"]
        choice_key, noise_key = jax.random.split(key)
        draws = jax.random.uniform(choice_key, (5, len(prior), *[1] * (prior.ndim - 1)))
        if self.mirror:
            observed, preselected, prior = (
                jnp.where(draw < 0.5, grids[..., ::-1], grids)
                for grids, draw in (
                    (observed, draws[0]),
                    (preselected, draws[0]),
                    (prior, draws[1]),
                )
            )
        unknown = observed == UNKNOWN
        rehidden = (draws[2] < self.rehide_share) & jnp.roll(unknown, 1, axis=0)
        inputs = jnp.stack(
            [jnp.where(rehidden, UNKNOWN, observed), jnp.where(unknown, UNKNOWN, prior)], axis=1
        )
        noisy = draws[3:].swapaxes(0, 1) >= self.clean_share
        flipped = noisy & jax.random.bernoulli(noise_key, self.noise, inputs.shape)
        inputs = jnp.where(flipped & (inputs != UNKNOWN), 1 - inputs, inputs)
        return inputs.reshape(-1, *prior.shape[1:]), observed, preselected, prior
