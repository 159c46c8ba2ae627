"""Label-map training data, from users' files or, without any, from generated street scenes."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from hallucinate_jax.blocks import block_map
from hallucinate_jax.data.dataset import Dataset, held_out_count
from hallucinate_jax.data.streets import STREET, generate_street
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.grid_files import PRIOR_KEYS, read_all
from hallucinate_jax.grids import UNKNOWN, Cases, Examples
from hallucinate_jax.legends import Legend

_VALIDATION_CASES = 400
# Pixels along the side of a block that decide its class in a random crop.
_SAMPLES_PER_BLOCK = 3
_OTHER_NAMES = {
    "sky": "sky-other",
    "building": "building-other",
    "pole": "metal",
    "sign": "street sign",
    "pedestrian": "person",
    "bicyclist": "bicycle",
}


@dataclasses.dataclass(frozen=True)
class LabelData:
    """The `data` section of a label config; docs/configs.md describes the fields."""

    AXES = ("rows", "columns")

    prior: str
    prior_legend: str
    shape: tuple[int, ...]
    prior_count: int
    crop_share: float
    turn: bool
    holes: tuple[int, ...]
    scenes: int

    def load(
        self, classes: Sequence[str], validation_share: float, rng: np.random.Generator
    ) -> Dataset:
        if self.prior:
            legend = Legend(len(classes), self.prior_legend, "--config.data.prior_legend")
            maps = _read_maps(self.prior, legend)
        else:
            legend = _street_legend(classes)
            maps = (generate_street(rng) for _ in range(self.scenes))
        # Each map is kept only as finely as the smallest crop needs.
        finest = np.multiply(self.shape, _SAMPLES_PER_BLOCK / max(self.crop_share, 0.1))
        whole, thinned = [], []
        for values in maps:
            whole.append(legend.apply(block_map(values, self.shape)))
            thinned.append(legend.apply(_thin(values, finest)))

        kept = len(whole) - held_out_count(len(whole), validation_share)
        sources = np.resize(np.arange(kept), max(0, self.prior_count - kept))
        prior = np.stack(whole[:kept] + [self._random_crop(thinned[i], rng) for i in sources])
        if (prior == UNKNOWN).all():
            raise InputError(f"{self.prior}: every cell is unknown; check {legend.option}")
        validation = {
            f"validation_hole{side:02}": self._with_holes(whole[kept:], side, rng)
            for side in self.holes
            if whole[kept:] and side < min(self.shape)
        }
        return Dataset(Examples(prior, prior[:0]), validation)

    def _random_crop(self, grid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The blocks of a part of the map, perhaps mirrored and turned."""
        zoom = rng.uniform(self.crop_share, 1)
        shares = np.clip(zoom * np.exp(rng.normal(0, (1 - self.crop_share) / 4, 2)), 0, 1)
        smallest = np.minimum(self.shape, grid.shape)
        sizes = np.maximum(np.round(shares * grid.shape), smallest).astype(int)
        top, left = rng.integers(grid.shape - sizes, endpoint=True)
        crop = grid[top : top + sizes[0], left : left + sizes[1]]
        crop = np.rot90(crop[:, :: rng.choice([1, -1])], int(rng.integers(4)) if self.turn else 0)
        return block_map(_thin(crop, np.multiply(self.shape, _SAMPLES_PER_BLOCK)), self.shape)

    def _with_holes(self, grids: list[np.ndarray], side: int, rng: np.random.Generator) -> Cases:
        truth = np.stack(
            [grids[i * len(grids) // _VALIDATION_CASES] for i in range(_VALIDATION_CASES)]
        )
        observed = truth.copy()
        for grid in observed:
            top, left = rng.integers(np.subtract(self.shape, side), endpoint=True)
            grid[top : top + side, left : left + side] = UNKNOWN
        return Cases(observed, truth, synthetic=not self.prior)


def _read_maps(pattern: str, legend: Legend) -> Iterator[np.ndarray]:
    """The files' own values, on which blocks are voted, once the legend is known to cover them."""
    for file in read_all(pattern, 2, PRIOR_KEYS):
        file.with_legend(legend)
        yield from file.grids


def _thin(values: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Evenly spaced pixels, no more than `most` along each axis."""
    for axis, count in enumerate(np.minimum(values.shape, most).astype(int)):
        values = values.take((2 * np.arange(count) + 1) * values.shape[axis] // (2 * count), axis)
    return values


def _street_legend(classes: Sequence[str]) -> Legend:
    """From the generated scenes' ids to the same classes among `classes`."""
    names = [name if name in classes else _OTHER_NAMES.get(name, name) for name in STREET]
    if not set(names) <= set(classes):
        raise InputError(
            "data.classes: the built-in street scenes have other classes; "
            "give your own maps with --config.data.prior"
        )
    return Legend(len(classes), ",".join(f"{i}={classes.index(n)}" for i, n in enumerate(names)))
