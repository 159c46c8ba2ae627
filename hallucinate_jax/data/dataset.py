"""What every world hands to training, and how validation data is set aside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.grid_files import read_stack
from hallucinate_jax.grids import UNKNOWN, Cases, Examples, Legend


class Dataset(NamedTuple):
    """Training examples, and held-out cases by name."""

    examples: Examples
    validation: dict[str, Cases]


def read_observed(pattern: str, legend_text: str, classes: Sequence[str], rank: int) -> np.ndarray:
    """The partial grids of `data.observed`, refused if their legend is plainly missing."""
    legend = Legend(len(classes), legend_text, "--config.data.observed_legend")
    observed = read_stack(pattern, legend, rank, ("observed", "grids"))
    if len(classes) == 2 and not (observed == 1).any():
        raise InputError(
            f"{pattern}: no cell is {classes[1]} (1); say which value is with {legend.option}"
        )
    if observed.max() != UNKNOWN:
        raise InputError(
            f"{pattern}: no cell is unknown ({UNKNOWN}), so there is nothing to learn "
            f"to fill; say which value is with {legend.option}, such as 0=unknown"
        )
    return observed


def held_out_count(total: int, share: float) -> int:
    """How many of the last items validate. Neighbours are often alike, so none are shuffled."""
    return min(total - 1, max(1, round(total * share))) if share else 0
