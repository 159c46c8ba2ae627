"""Training data from a user's own grids, of any rank, size and class count."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from hallucinate_jax.data import dataset
from hallucinate_jax.data.dataset import Dataset
from hallucinate_jax.data.occlusions import occlude
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.grid_files import OBSERVED_KEYS, PRIOR_KEYS
from hallucinate_jax.grids import UNKNOWN, Cases, Examples, format_shape
from hallucinate_jax.label_sets import class_ids
from hallucinate_jax.legends import Legend

_VALIDATION_CASES = 500
_MOST_CELLS_CUT = 2**28
_TRIES_PER_WINDOW = 20


@dataclasses.dataclass(frozen=True)
class CustomData:
    """The `data` section of a custom config, once surveyed; docs/configs.md has the fields."""

    AXES = ()

    prior: str
    observed: str
    prior_legend: str
    observed_legend: str
    shape: tuple[int, ...]
    cell_size: float
    prior_count: int
    occlusions: tuple[str, ...]
    see_through: str

    def load(
        self, classes: Sequence[str], validation_share: float, rng: np.random.Generator
    ) -> Dataset:
        count = max(1, min(self.prior_count, _MOST_CELLS_CUT // math.prod(self.shape)))
        legend = Legend(len(classes), self.prior_legend, "--config.data.prior_legend")
        maps = self._read(self.prior, legend, PRIOR_KEYS)
        maps, held_out = dataset.split_maps(maps, self.shape, validation_share)
        prior = self._windows(maps, count, _is_informative, rng)
        truth = self._windows(held_out, _VALIDATION_CASES, _is_informative, rng)
        if len(truth):
            truth = np.resize(truth, (_VALIDATION_CASES, *self.shape))

        if self.observed:
            legend = Legend(len(classes), self.observed_legend, "--config.data.observed_legend")
            partial = self._read(self.observed, legend, OBSERVED_KEYS)
            observed = self._windows(partial, count // 4 + 1, _is_partial, rng)
            dataset.check_observed(observed, self.observed, legend, classes)
            examples, cases = Examples(prior, observed), dataset.hide(truth, observed, rng)
        else:
            clear = class_ids([self.see_through], classes)[0] if self.see_through else None
            # Each complete grid is seen in many ways.
            prior = np.resize(prior, (max(count, len(prior)), *self.shape))
            observed, scans, seen = (
                occlude(grids, self.occlusions, clear, rng)
                for grids in (prior[: count // 4 + 1], prior, truth)
            )
            examples, cases = Examples(prior, observed, scans), Cases(seen, truth, synthetic=True)
        return Dataset(examples, {"validation": cases} if cases.hidden.any() else {})

    def _read(self, pattern: str, legend: Legend, keys: Sequence[str]) -> list[np.ndarray]:
        maps: list[np.ndarray] = []
        for file in dataset.read_grids(pattern, legend, len(self.shape), keys, self.cell_size):
            if np.less(file.grids.shape[1:], self.shape).any():
                raise InputError(
                    f"{file.path}: is {format_shape(file.grids.shape[1:])}, smaller than the "
                    f"{format_shape(self.shape)} grids to train on; lower --config.data.shape"
                )
            maps += [grid for grid in file.grids if grid.min() != UNKNOWN]
        if not maps:
            raise InputError(f"{pattern}: every cell is unknown; check {legend.option}")
        return maps

    def _windows(
        self,
        maps: list[np.ndarray],
        count: int,
        is_useful: Callable[[np.ndarray], bool],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The maps that are grids already, and `count` windows of any larger ones, shuffled."""
        grids = [each for each in maps if each.shape == self.shape]
        if large := [each for each in maps if each.shape != self.shape]:
            places = np.array([each.shape for each in large]) - self.shape + 1
            weights = places.prod(axis=1) / places.prod(axis=1).sum()
            sources = rng.choice(len(large), (count, _TRIES_PER_WINDOW), p=weights)
            for tries, corners in zip(sources, rng.integers(places[sources]), strict=True):
                for source, corner in zip(tries, corners, strict=True):
                    window = large[source][tuple(map(slice, corner, corner + self.shape))]
                    if is_useful(window):
                        break
                grids.append(window)
        stacked = np.array(grids, np.uint8).reshape(-1, *self.shape)
        rng.shuffle(stacked)
        return stacked


def _is_informative(window: np.ndarray) -> bool:
    known = window[window != UNKNOWN]
    return 2 * known.size >= window.size and bool((known != known[0]).any())


def _is_partial(window: np.ndarray) -> bool:
    return bool(0.05 < (window == UNKNOWN).mean() < 0.95)
