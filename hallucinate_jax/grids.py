"""Grids: uint8 arrays of class ids, with 255 for unknown."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hallucinate_jax.errors import InputError

UNKNOWN = 255
# In one file: a map of 32,768 cells a side, or a quarter of a million grids of 64x64.
MOST_CELLS = 2**30


class Cases(NamedTuple):
    """Partial grids and their answers, each [N, *space]. The truth may be partial too."""

    observed: np.ndarray
    truth: np.ndarray
    synthetic: bool = False

    @property
    def hidden(self) -> np.ndarray:
        return (self.observed == UNKNOWN) & (self.truth != UNKNOWN)


class Examples(NamedTuple):
    """Unpaired training grids, each [N, *space], and perhaps a simulated scan of each prior.

    The prior may be a stream: index and reshape it freely, and read it with `np.asarray`.
    """

    prior: np.ndarray
    observed: np.ndarray
    prior_scans: np.ndarray | None = None


def format_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "a single number"


def check_size(shape: Sequence[int], when: str = "") -> None:
    if math.prod(shape) > MOST_CELLS:
        raise InputError(
            f"{when}is {format_shape(shape)}, over the limit of {MOST_CELLS:,} cells; split it up"
        )


def as_batch(grids: np.ndarray, rank: int) -> np.ndarray:
    """One grid or a stack of grids with `rank` spatial axes, as [N, *space]."""
    if grids.ndim not in (rank, rank + 1) or not grids.size:
        raise InputError(
            f"has shape {format_shape(grids.shape)}; expected a {rank}-D grid or a stack of them"
        )
    return grids.reshape(-1, *grids.shape[-rank:])


def make_certain(probabilities: np.ndarray, grids: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Probabilities [..., K] in which each of `cells` gives all to its class in `grids`."""
    # Rows taken from tables are several times faster than a choice along so short an axis.
    labels = (grids | np.uint8(UNKNOWN) * ~cells).astype(np.intp)
    one_hot = np.eye(UNKNOWN + 1, probabilities.shape[-1], dtype=np.float32)
    kept = np.zeros_like(one_hot)
    kept[UNKNOWN] = 1
    return kept.take(labels, axis=0) * probabilities + one_hot.take(labels, axis=0)


def fill_unknown(observed: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The observed grids, with the guess wherever they are unknown."""
    return np.where(observed == UNKNOWN, guess, observed).astype(np.uint8)
