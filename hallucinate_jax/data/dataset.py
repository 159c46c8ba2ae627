"""What every world hands to training, and how validation data is set aside."""

from typing import NamedTuple

import numpy as np

from hallucinate_jax.grids import Cases


class Dataset(NamedTuple):
    """Unpaired training grids, each [N, *space], and held-out cases by name."""

    prior: np.ndarray
    observed: np.ndarray
    validation: dict[str, Cases]


def held_out_count(total: int, share: float) -> int:
    """How many of the last items validate. Neighbours are often alike, so none are shuffled."""
    return min(total - 1, max(1, round(total * share))) if share else 0
