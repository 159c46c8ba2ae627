"""Three-pair training (Lu and Dubbelman): one network, three inputs and targets, one step."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import UNKNOWN, Examples
from hallucinate_jax.methods.inputs import Inputs, choose_grids, logit_count
from hallucinate_jax.methods.interface import (
    Batch,
    Method,
    Objective,
    Outcome,
    Stage,
    Tables,
    Variables,
)
from hallucinate_jax.methods.losses import cross_entropy
from hallucinate_jax.methods.preselection import preselect
from hallucinate_jax.nets.rows import unfused
from hallucinate_jax.nets.unet import Levels, UNet


@dataclasses.dataclass(frozen=True)
class ThreePair(Inputs):
    """The `method` section of a three-pair config; docs/configs.md describes the fields."""

    observation_weight: float
    preselection_weight: float
    masked_prior_weight: float
    preselect_count: int
    preselect_from: int
    priors_per_mask: int
    simulated_share: float

    def build(self, network: Mapping[str, Any], classes: int) -> Method:
        if not self.weights:
            raise InputError("method: all three loss weights are 0; raise one of them")
        unet = UNet(Levels(**network), logit_count(classes))

        def init(key: jax.Array, grids: jax.Array) -> Variables:
            return {"unet": dict(unet.init(key, self.encode(grids, classes)))}

        def loss(variables: Variables, batch: Batch, key: jax.Array) -> tuple[jax.Array, Outcome]:
            inputs, targets = unfused(functools.partial(self.pairs, classes=classes), batch, key)
            # Each mask's inputs stay together, so that they stay on its device.
            groups = [inputs[name] for name in ("observed", "prior") if name in inputs]
            stacked = unfused(lambda groups: jnp.concatenate(groups, axis=1), groups)
            logits, updated = unet.apply(
                variables["unet"],
                self.encode(jax.lax.collapse(stacked, 0, 2), classes),
                train=True,
                mutable="batch_stats",
            )
            # XLA cuts and joins long rows far faster than rows of one logit.
            rows = unfused(
                lambda rows: jnp.split(rows, [int("observed" in inputs)], axis=1),
                logits.reshape(*stacked.shape[:2], -1),
            )
            from_observed, from_prior = (
                part.reshape(len(stacked), -1, *logits.shape[1:]) for part in rows
            )
            losses = {
                pair: cross_entropy(from_prior if pair == "masked_prior" else from_observed, target)
                for pair, target in targets.items()
            }
            total = sum(weight * losses[pair] for pair, weight in self.weights.items())
            handed_on = {"logits": from_observed[:, 0]} if "observed" in inputs else {}
            return jnp.asarray(total), Outcome({"unet": dict(updated)}, losses, handed_on)

        def predict(variables: Variables, grids: jax.Array) -> jax.Array:
            def logits_of(encoded: jax.Array) -> jax.Array:
                return jnp.asarray(unet.apply(variables["unet"], encoded))

            return self.probabilities(logits_of, grids, classes)

        return Method(init, self.tables, (Stage((Objective(loss, ("unet",)),)),), predict)

    @property
    def weights(self) -> dict[str, float]:
        """The weights of the pairs in use, which sum to 1."""
        weights = {
            "observation": self.observation_weight,
            "preselection": self.preselection_weight,
            "masked_prior": self.masked_prior_weight,
        }
        return {pair: weight / sum(weights.values()) for pair, weight in weights.items() if weight}

    def tables(self, examples: Examples) -> Tables:
        def grouped(grids: np.ndarray) -> np.ndarray:
            """As [rows, priors for each mask, *space]. A few are repeated, or of many dropped."""
            rows, spare = divmod(len(grids), self.priors_per_mask)
            if rows < 100:
                return np.resize(
                    grids, (rows + bool(spare), self.priors_per_mask, *grids.shape[1:])
                )
            return grids[: len(grids) - spare].reshape(rows, -1, *grids.shape[1:])

        observed, prior = {"grids": examples.observed}, {"grids": grouped(examples.prior)}
        if self.preselection_weight:
            candidates = np.asarray(examples.prior[: self.preselect_from])
            observed["preselected"] = preselect(examples.observed, candidates, self.preselect_count)
        if self.masked_prior_weight and self.simulated_share and examples.prior_scans is not None:
            prior["scans"] = grouped(examples.prior_scans)
        return {"observed": observed, "prior": prior}

    def pairs(
        self, batch: Batch, key: jax.Array, classes: int
    ) -> tuple[dict[str, jax.Array], dict[str, jax.Array]]:
        """The network's inputs, and the target of each pair in use.

        All are [B, grids for each mask, *space]. The inputs are `observed`, and `prior` for the
        priors that wear its mask. One that no pair needs is left out.
        """
        keys = jax.random.split(key, 6)
        seen = {name: self.mirror_some(keys[0], grids) for name, grids in batch["observed"].items()}
        priors = {
            name: self.mirror_some(keys[1], jax.lax.collapse(grids, 0, 2))
            for name, grids in batch["prior"].items()
        }
        rows, *space = seen["grids"].shape
        inputs = {}
        if self.observation_weight or self.preselection_weight:
            inputs["observed"] = self.add_noise(
                keys[2], self.rehide(keys[3], seen["grids"]), classes
            )
        if self.masked_prior_weight:
            unknown = jnp.repeat(seen["grids"] == UNKNOWN, self.priors_per_mask, axis=0)
            masked = jnp.where(unknown, UNKNOWN, priors["grids"])
            if "scans" in priors:
                simulated = choose_grids(keys[4], self.simulated_share, masked)
                masked = jnp.where(simulated, priors["scans"], masked)
            inputs["prior"] = self.add_noise(keys[5], masked, classes)
        targets = {
            "observation": seen["grids"],
            "preselection": seen.get("preselected", seen["grids"]),
            "masked_prior": priors["grids"],
        }
        return (
            {name: grids.reshape(rows, -1, *space) for name, grids in inputs.items()},
            {pair: targets[pair].reshape(rows, -1, *space) for pair in self.weights},
        )
