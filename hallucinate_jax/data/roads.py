"""Road training data, from users' files or, where none are given, from generated towns."""

import contextlib
import dataclasses
from collections.abc import Sequence

import numpy as np

from hallucinate_jax.data import priors
from hallucinate_jax.data.dataset import (
    Dataset,
    held_out_count,
    hide,
    read_grids,
    read_observed,
    split_maps,
)
from hallucinate_jax.data.road_sensor import sense
from hallucinate_jax.data.towns import generate_town
from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats.grid_files import PRIOR_KEYS
from hallucinate_jax.grids import UNKNOWN, Cases, Examples, format_shape
from hallucinate_jax.legends import Legend

_VALIDATION_CASES = 1000


@dataclasses.dataclass(frozen=True)
class RoadData:
    """The `data` section of a road config; docs/configs.md describes the fields."""

    AXES = ("rows", "columns")

    prior: str
    observed: str
    prior_legend: str
    observed_legend: str
    shape: tuple[int, ...]
    cell_size: float
    prior_count: int
    window_share: float
    towns: int
    simulated_count: int

    def load(
        self, classes: Sequence[str], validation_share: float, rng: np.random.Generator
    ) -> Dataset:
        real = None
        if self.observed:
            real = read_observed(self.observed, self.observed_legend, classes, 2, self.cell_size)
        shape = self.shape if real is None else real.shape[1:]
        if self.prior:
            maps = self._read_maps(len(classes), shape)
        else:
            size = max(1024, 4 * max(shape))
            maps = [generate_town(rng, size) for _ in range(self.towns)]
        maps, held_out_maps = split_maps(maps, shape, validation_share)

        with about(self.prior or "data.shape"):
            prior = _cut(maps, shape, self.prior_count, self.window_share, rng)
            truth = _validation_grids(held_out_maps, shape, rng)
            if real is None:
                views = _cut(maps, shape, self.simulated_count, 0, rng)[: self.simulated_count]
                simulated = {"validation": Cases(sense(truth, rng), truth, synthetic=True)}
                return Dataset(Examples(prior, sense(views, rng)), simulated if len(truth) else {})

        observed, held_out = np.split(
            real, [len(real) - held_out_count(len(real), validation_share)]
        )
        masks = held_out if len(held_out) else observed
        validation = {
            "validation_map": hide(truth, masks, rng)._replace(synthetic=not self.prior),
            "validation_sensor": hide(held_out, observed, rng),
        }
        usable = {name: cases for name, cases in validation.items() if cases.hidden.any()}
        return Dataset(Examples(prior, observed), usable)

    def _read_maps(self, classes: int, shape: Sequence[int]) -> list[np.ndarray]:
        legend = Legend(classes, self.prior_legend, "--config.data.prior_legend")
        maps: list[np.ndarray] = []
        for path, grids, *_ in read_grids(self.prior, legend, 2, PRIOR_KEYS, self.cell_size):
            if np.less(grids.shape[1:], shape).any():
                raise InputError(
                    f"{path}: is {format_shape(grids.shape[1:])}; a prior must be at least as "
                    f"large as the {format_shape(shape)} grids to complete"
                )
            has_unknown = (grids == UNKNOWN).any()
            if has_unknown and not (grids == priors.ROAD).any():
                raise InputError(
                    f"{path}: has no road (1), and {UNKNOWN} means unknown; "
                    f"if white is road, add {legend.option}=255=1"
                )
            if has_unknown and grids.shape[1:] == tuple(shape):
                raise InputError(f"{path}: has unknown cells; a prior grid must be complete")
            # A tile with no road gives no grid, and would be of no use if it were held out.
            maps += [grid for grid in grids if grid.shape == tuple(shape) or priors.ROAD in grid]
        if not any((road_map == priors.ROAD).any() for road_map in maps):
            raise InputError(
                f"{self.prior}: no cell is road (1); say which value is with {legend.option}"
            )
        return maps


def _cut(
    maps: list[np.ndarray],
    shape: Sequence[int],
    count: int,
    window_share: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The maps that are grids already, and `count` grids from any larger ones, shuffled."""
    ready = [road_map for road_map in maps if road_map.shape == tuple(shape)]
    large = [road_map for road_map in maps if road_map.shape != tuple(shape)]
    parts = [np.array(ready, np.uint8).reshape(-1, *shape)]
    if large:
        windows = round(count * window_share)
        parts.append(priors.sliding_windows(large, shape, windows, rng))
        parts.append(priors.driver_views(large, shape, count - windows, rng))
    grids = np.concatenate(parts)
    rng.shuffle(grids)
    return grids


def _validation_grids(
    maps: list[np.ndarray], shape: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """Driver's views of the held-out maps, or windows of maps that have no room for those."""
    for window_share in (0, 1):
        with contextlib.suppress(InputError):
            return _cut(maps, shape, _VALIDATION_CASES, window_share, rng)[:_VALIDATION_CASES]
    return np.empty((0, *shape), np.uint8)
