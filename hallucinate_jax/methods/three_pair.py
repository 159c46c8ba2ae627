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
from hallucinate_jax.methods.mirroring import mirror_average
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
    priors_per_mask: int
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
            encoded = self.encode(inputs.reshape(-1, *observed.shape[1:]))
            logits, updated = unet.apply(
                variables["unet"], encoded, train=True, mutable="batch_stats"
            )
            logits = logits.reshape(inputs.shape)
            from_observed, from_prior = logits[:, 0], logits[:, 1:]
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
            def class_one(grids: jax.Array) -> jax.Array:
                logits = jnp.asarray(unet.apply(variables["unet"], self.encode(grids)))
                return jax.nn.sigmoid(logits[..., 0])

            ones = mirror_average(class_one, grids) if self.mirror else class_one(grids)
            return jnp.stack([1 - ones, ones], axis=-1)

        return Method(init, self.tables, (Stage((Objective(loss, ("unet",)),)),), predict)

    def tables(self, prior: np.ndarray, observed: np.ndarray) -> Tables:
        preselected = preselect(observed, prior[: self.preselect_from], self.preselect_count)
        if len(prior) % self.priors_per_mask:
            prior = np.resize(
                prior, (len(prior) + -len(prior) % self.priors_per_mask, *prior.shape[1:])
            )
        return {
            "observed": {"grids": observed, "preselected": preselected},
            "prior": {"grids": prior.reshape(-1, self.priors_per_mask, *prior.shape[1:])},
        }

    def encode(self, grids: jax.Array) -> jax.Array:
        """The network's input: a channel per class, or the paper's one of 0, 1 and 0.5."""
        if self.one_hot:
            return jax.nn.one_hot(grids, 2)
        return jnp.where(grids == UNKNOWN, 0.5, grids.astype(jnp.float32))[..., None]

    def pairs(self, batch: Batch, key: jax.Array) -> tuple[jax.Array, ...]:
        """The network's inputs, and the targets of the three pairs.

        Returns:
            inputs [B, 1 + R, *space]: each observed grid, then the R priors that wear its mask.
            observed and preselected, each [B, *space], and prior [B, R, *space].
        """
        observed, preselected = batch["observed"]["grids"], batch["observed"]["preselected"]
        prior = batch["prior"]["grids"]
        keys = iter(jax.random.split(key, 5))

        def some(share: float, leading: tuple[int, ...]) -> jax.Array:
            """True for a share of whole grids."""
            return jax.random.bernoulli(next(keys), share, leading + (1,) * (observed.ndim - 1))

        def mirror(chosen: jax.Array, grids: jax.Array) -> jax.Array:
            return jnp.where(chosen, grids[..., ::-1], grids)

        if self.mirror:
            chosen = some(0.5, observed.shape[:1])
            observed, preselected = mirror(chosen, observed), mirror(chosen, preselected)
            prior = mirror(some(0.5, prior.shape[:2]), prior)
        unknown = observed == UNKNOWN
        rehidden = some(self.rehide_share, observed.shape[:1]) & jnp.roll(unknown, 1, axis=0)
        masked_prior = jnp.where(unknown[:, None], UNKNOWN, prior)
        inputs = jnp.concatenate([jnp.where(rehidden, UNKNOWN, observed)[:, None], masked_prior], 1)
        noisy = ~some(self.clean_share, inputs.shape[:2]) & (inputs != UNKNOWN)
        flipped = noisy & jax.random.bernoulli(next(keys), self.noise, inputs.shape)
        return jnp.where(flipped, 1 - inputs, inputs), observed, preselected, prior
