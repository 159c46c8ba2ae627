"""From probabilities to a completed grid: which cells change, and which stay as they were."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import ndimage, special

from hallucinate_jax.errors import InputError
from hallucinate_jax.evaluation import pictures
from hallucinate_jax.formats import ros
from hallucinate_jax.grids import UNKNOWN, make_certain
from hallucinate_jax.inference.bands import VALUES_PER_BAND, Band
from hallucinate_jax.label_sets import LabelSet


@dataclasses.dataclass(frozen=True)
class Completion:
    """A completed grid or batch.

    Attributes:
        grid: Class ids [..., *space] as uint8, with 255 where a cell stays unknown.
        probabilities: [..., *space, K] as float32. It is empty if they were not asked for.
        guessed: True where `grid` differs from the input.
        labels: The classes' names and colours.
        rank: The number of spatial axes.
    """

    grid: np.ndarray
    probabilities: np.ndarray
    guessed: np.ndarray
    labels: LabelSet = dataclasses.field(repr=False)
    rank: int = dataclasses.field(repr=False)

    def rows(self, index: Any) -> "Completion":
        """Views of the arrays, indexed along their first axis."""
        arrays = self.grid[index], self.probabilities[index], self.guessed[index]
        return Completion(*arrays, self.labels, self.rank)

    def _repr_png_(self) -> bytes:
        batch = self if self.grid.ndim > self.rank else self.rows(None)
        some = batch.rows(pictures.example_rows(len(batch.grid)))
        shown = pictures.Shown(
            np.where(some.guessed, UNKNOWN, some.grid), some.probabilities, some.grid
        )
        return pictures.png_bytes(pictures.completion_picture(shown, self.labels))

    @property
    def entropy(self) -> np.ndarray:
        """Each cell's uncertainty in bits, from 0 to log2 K."""
        if not self.probabilities.size:
            raise InputError("entropy: needs probabilities; leave out probabilities=False")
        return special.entr(self.probabilities).sum(axis=-1) / np.float32(math.log(2))


def near_known(grids: np.ndarray, cells: float) -> np.ndarray:
    """True within so many cells of a known one, for grids [N, *space]."""
    near = np.zeros(grids.shape, bool)
    margin = math.ceil(min(cells, grids.shape[1]))
    step = max(VALUES_PER_BAND // 4 // grids[0, 0].size, 4 * margin, 1)
    for grid, result in zip(grids, near, strict=True):
        for start in range(0, len(grid), step):
            first = max(0, start - margin)
            unknown = grid[first : start + step + margin] == UNKNOWN
            if not unknown.all():
                distances = ndimage.distance_transform_edt(unknown)[start - first :][:step]
                result[start : start + step] = distances <= cells * (1 + 1e-9)
    return near


def keep_walls_closed(grids: np.ndarray, result: Completion, cells: float) -> None:
    """Takes back guessed free cells that are over so many free steps from any that was seen.

    A model that learned from SLAM maps has never seen what lies behind a wall, and calls it free.
    """
    steps = int(min(cells * (1 + 1e-9), grids[0].size))
    for grid, completed, guessed in zip(grids, result.grid, result.guessed, strict=True):
        free, reached = completed == ros.FREE, grid == ros.FREE
        if steps:
            reached = ndimage.binary_dilation(reached, iterations=steps, mask=free)
        cut_off = free & ~reached
        completed[cut_off], guessed[cut_off] = grid[cut_off], False


def _likeliest(probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[-1] == 2:
        # Ten times faster than argmax along so short an axis.
        return probabilities[..., 1] > probabilities[..., 0]
    return probabilities.argmax(axis=-1)


def decide(
    grids: np.ndarray,
    bands: Iterable[Band],
    may_change: np.ndarray,
    confidence: float,
    out: Completion,
) -> None:
    """Fills `out`. A known cell that may not change is given all of the probability."""
    for band in bands:
        at = (slice(None), band.rows)
        probabilities, changes = band.probabilities, may_change[at]
        if confidence:
            changes = changes & (probabilities.max(axis=-1) >= confidence)
        out.grid[at] = _likeliest(probabilities) * changes + grids[at] * ~changes
        out.guessed[at] = out.grid[at] != grids[at]
        if out.probabilities.size:
            certain = (grids[at] != UNKNOWN) & ~may_change[at]
            out.probabilities[at] = make_certain(probabilities, grids[at], certain)
