"""Two-step training: an autoencoder learns the prior, then its encoder alone learns observations.

Through a latent vector this is the AML baseline (Stutz and Geiger). Through the U-Net's skips it
is the road paper's negative control, whose decoder learns to copy and so cannot fill.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from hallucinate_jax.grids import Examples
from hallucinate_jax.methods.inputs import Inputs, logit_count
from hallucinate_jax.methods.interface import (
    Batch,
    Method,
    Objective,
    Outcome,
    Stage,
    Tables,
    Variables,
)
from hallucinate_jax.methods.losses import cross_entropy, kl_divergence
from hallucinate_jax.nets.unet import Decoder, Encoder, Levels
from hallucinate_jax.nets.vae import LatentDecoder, LatentEncoder


def _tables(examples: Examples) -> Tables:
    return {"prior": {"grids": examples.prior}, "observed": {"grids": examples.observed}}


@dataclasses.dataclass(frozen=True)
class TwoStep(Inputs):
    """The `method` section of a two-step config; docs/configs.md describes the fields."""

    prior_share: float

    def halves(self, levels: Levels, outputs: int) -> tuple[nn.Module, nn.Module]:
        return Encoder(levels), Decoder(levels, outputs)

    def code(self, encoded: Any, key: jax.Array | None) -> Any:
        """What the decoder is given. In training there is a key to draw it with."""
        return encoded

    def penalty(self, encoded: Any, table: str) -> tuple[jax.Array | float, dict[str, jax.Array]]:
        """What the code adds to the loss of the step that trains on `table`, and its logs."""
        return 0.0, {}

    def build(self, network: Mapping[str, Any], classes: int) -> Method:
        encoder, decoder = self.halves(Levels(**network), logit_count(classes))

        def init(key: jax.Array, grids: jax.Array) -> Variables:
            encoder_key, decoder_key = jax.random.split(key)
            encoded, first = encoder.init_with_output(encoder_key, self.encode(grids, classes))
            second = decoder.init(decoder_key, self.code(encoded, None), grids.shape[1:])
            return {"encoder": dict(first), "decoder": dict(second)}

        def loss(
            table: str, variables: Variables, batch: Batch, key: jax.Array
        ) -> tuple[jax.Array, Outcome]:
            keys = jax.random.split(key, 4)
            target = self.mirror_some(keys[0], batch[table]["grids"])
            given = self.encode(
                self.add_noise(keys[1], self.rehide(keys[2], target), classes), classes
            )
            updated = {}
            encoded, updated["encoder"] = encoder.apply(
                variables["encoder"], given, train=True, mutable="batch_stats"
            )
            logits, updated["decoder"] = decoder.apply(
                variables["decoder"],
                self.code(encoded, keys[3]),
                target.shape[1:],
                train=table == "prior",
                mutable="batch_stats",
            )
            reconstruction = cross_entropy(logits, target)
            penalty, logs = self.penalty(encoded, table)
            return reconstruction + penalty, Outcome(updated, {table: reconstruction, **logs})

        def predict(variables: Variables, grids: jax.Array) -> jax.Array:
            def logits_of(given: jax.Array) -> jax.Array:
                code = self.code(encoder.apply(variables["encoder"], given), None)
                return jnp.asarray(decoder.apply(variables["decoder"], code, grids.shape[1:]))

            return self.probabilities(logits_of, grids, classes)

        first = Objective(functools.partial(loss, "prior"), ("encoder", "decoder"))
        second = Objective(functools.partial(loss, "observed"), ("encoder",))
        stages = Stage((first,), self.prior_share), Stage((second,), 1 - self.prior_share)
        return Method(init, _tables, stages, predict)


@dataclasses.dataclass(frozen=True)
class Aml(TwoStep):
    """The `method` section of an AML config; docs/configs.md describes the fields."""

    latent: int
    prior_kl_weight: float
    observed_kl_weight: float

    def halves(self, levels: Levels, outputs: int) -> tuple[nn.Module, nn.Module]:
        return LatentEncoder(levels, self.latent), LatentDecoder(levels, outputs)

    def code(self, encoded: Any, key: jax.Array | None) -> jax.Array:
        mean, log_variance = encoded
        if key is None:
            return mean
        return mean + jnp.exp(log_variance / 2) * jax.random.normal(key, mean.shape)

    def penalty(self, encoded: Any, table: str) -> tuple[jax.Array, dict[str, jax.Array]]:
        divergence = kl_divergence(*encoded)
        weight = self.prior_kl_weight if table == "prior" else self.observed_kl_weight
        return weight * divergence, {"kl": divergence}
