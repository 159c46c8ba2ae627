"""How the methods that learn from partial grids show a grid to a network, and read its answer."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp

from hallucinate_jax.grids import UNKNOWN
from hallucinate_jax.methods.mirroring import mirror_average


def logit_count(classes: int) -> int:
    """Two classes need one logit between them."""
    return 1 if classes == 2 else classes


def shares(logits: jax.Array) -> jax.Array:
    """The probability that each logit stands for: of class 1 alone, or of every class."""
    return jax.nn.sigmoid(logits) if logits.shape[-1] == 1 else jax.nn.softmax(logits)


def choose_grids(key: jax.Array, share: float, grids: jax.Array) -> jax.Array:
    """True for a random share of grids [B, *space], in a shape that broadcasts over them."""
    return jax.random.bernoulli(key, float(share), (len(grids), *[1] * (grids.ndim - 1)))


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Fields of the `method` section; docs/configs.md describes them. Grids are [B, *space]."""

    noise: float
    clean_share: float
    rehide_share: float
    mirror: bool
    one_hot: bool

    def encode(self, grids: jax.Array, classes: int) -> jax.Array:
        """A channel for each class or, for two classes, perhaps the paper's one of 0, 1 and 0.5."""
        if self.one_hot or classes > 2:
            return jax.nn.one_hot(grids, classes)
        return jnp.where(grids == UNKNOWN, 0.5, grids.astype(jnp.float32))[..., None]

    def mirror_some(self, key: jax.Array, grids: jax.Array) -> jax.Array:
        """Mirrors half of the grids; the same half for the same key."""
        if not self.mirror:
            return grids
        return jnp.where(choose_grids(key, 0.5, grids), grids[..., ::-1], grids)

    def rehide(self, key: jax.Array, observed: jax.Array) -> jax.Array:
        """Puts its neighbour's mask on some of the grids too."""
        hidden = choose_grids(key, self.rehide_share, observed)
        return jnp.where(hidden & jnp.roll(observed == UNKNOWN, 1, axis=0), UNKNOWN, observed)

    def add_noise(self, key: jax.Array, grids: jax.Array, classes: int) -> jax.Array:
        """Gives some known cells another class."""
        if not self.noise or self.clean_share == 1:
            return grids
        grid_key, cell_key = jax.random.split(key)
        noisy = ~choose_grids(grid_key, self.clean_share, grids) & (grids != UNKNOWN)
        draws = jax.random.uniform(cell_key, grids.shape) / self.noise
        others = (grids + 1 + (draws * (classes - 1)).astype(int)) % classes
        return jnp.where(noisy & (draws < 1), others.astype(grids.dtype), grids)

    def probabilities(
        self, logits_of: Callable[[jax.Array], jax.Array], grids: jax.Array, classes: int
    ) -> jax.Array:
        """Class probabilities [B, *space, K], from a network of encoded grids."""

        def predict(grids: jax.Array) -> jax.Array:
            logits = logits_of(self.encode(grids, classes))
            # XLA's exponential is slow along a last axis of one.
            return jax.nn.sigmoid(logits[..., 0]) if classes == 2 else jax.nn.softmax(logits)

        result = mirror_average(predict, grids) if self.mirror else predict(grids)
        return jnp.stack([1 - result, result], axis=-1) if classes == 2 else result
