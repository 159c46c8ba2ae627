"""The GAN baseline: a discriminator tells completed grids from unpaired priors.

The generator's other loss is the observation pair alone or, as the paper also tries, all three.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from hallucinate_jax.errors import InputError
from hallucinate_jax.methods.inputs import logit_count, shares
from hallucinate_jax.methods.interface import Batch, Method, Objective, Outcome, Stage, Variables
from hallucinate_jax.methods.three_pair import ThreePair
from hallucinate_jax.nets.discriminator import PatchDiscriminator

Pool = dict[str, jax.Array]


def swap_with_pool(pool: Pool, fakes: jax.Array, key: jax.Array) -> tuple[Pool, jax.Array]:
    """Fills the pool. Once it is full, half of the fakes trade places with earlier ones."""
    size = len(pool["fakes"])
    slots = jax.random.randint(key, (len(fakes),), 0, 2 * size)

    def swap(pool: Pool, row: tuple[jax.Array, jax.Array]) -> tuple[Pool, jax.Array]:
        fake, slot = row
        full = pool["count"] == size
        slot = jnp.where(full, slot, pool["count"])
        shown = jnp.where(full & (slot < size), pool["fakes"][slot % size], fake)
        stored = pool["fakes"].at[slot].set(fake, mode="drop")
        return {"fakes": stored, "count": pool["count"] + ~full}, shown

    return jax.lax.scan(swap, pool, (fakes, slots))


@dataclasses.dataclass(frozen=True)
class Gan(ThreePair):
    """The `method` section of a GAN config; docs/configs.md describes the fields."""

    adversarial_weight: float
    discriminator: tuple[int, ...]
    strided: int
    pool_size: int
    instance_noise: float

    def build(self, network: Mapping[str, Any], classes: int) -> Method:
        generator = super().build(network, classes)
        if not (self.observation_weight or self.preselection_weight):
            raise InputError("method.observation_weight: a GAN completes observed grids; raise it")
        (pairs,) = generator.stages[0].objectives
        critic = PatchDiscriminator(self.discriminator, self.strided)
        channels = logit_count(classes)

        def scores(variables: Variables, grids: jax.Array, key: jax.Array) -> jax.Array:
            # Without noise, the generator's soft probabilities give it away at a glance.
            grids = 2 * grids - 1
            if self.instance_noise:
                grids += self.instance_noise * jax.random.uniform(key, grids.shape, minval=-1)
            return jnp.asarray(critic.apply(variables["discriminator"], grids))

        def init(key: jax.Array, grids: jax.Array) -> Variables:
            generator_key, critic_key = jax.random.split(key)
            fakes = jnp.zeros((self.pool_size, *grids.shape[1:], channels))
            return generator.init(generator_key, grids) | {
                "discriminator": dict(critic.init(critic_key, fakes[:1])),
                "pool": {"fakes": fakes, "count": jnp.zeros((), int)},
            }

        def fool(variables: Variables, batch: Batch, key: jax.Array) -> tuple[jax.Array, Outcome]:
            pairs_key, noise_key = jax.random.split(key)
            loss, (updated, logs, handed_on) = pairs.loss(variables, batch, pairs_key)
            fakes = shares(handed_on["logits"])
            adversarial = jnp.mean((scores(variables, fakes, noise_key) - 1) ** 2)
            outcome = Outcome(updated, {**logs, "adversarial": adversarial}, {"fakes": fakes})
            return loss + self.adversarial_weight * adversarial, outcome

        def judge(variables: Variables, batch: Batch, key: jax.Array) -> tuple[jax.Array, Outcome]:
            pool_key, mirror_key, noise_key = jax.random.split(key, 3)
            pool, fakes = swap_with_pool(variables["pool"], batch["handed_on"]["fakes"], pool_key)
            prior = self.mirror_some(mirror_key, batch["prior"]["grids"][:, 0])
            real = jax.nn.one_hot(prior, classes)[..., -channels:]
            both = jax.lax.collapse(jnp.stack([real, fakes], axis=1), 0, 2)
            judged = scores(variables, both, noise_key).reshape(len(real), 2, -1)
            loss = (jnp.mean((judged[:, 0] - 1) ** 2) + jnp.mean(judged[:, 1] ** 2)) / 2
            return loss, Outcome({"pool": pool}, {"discriminator": loss})

        stage = Stage((Objective(fool, ("unet",)), Objective(judge, ("discriminator",))))
        return generator._replace(
            init=init, stages=(stage,), training_only=("discriminator", "pool")
        )
