"""What every world hands to training, how it reads grids, and how it sets validation aside."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hallucinate_jax.blocks import rescale
from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats import ros
from hallucinate_jax.formats.grid_files import OBSERVED_KEYS, GridFile, read_all, stack
from hallucinate_jax.grids import UNKNOWN, Cases, Examples
from hallucinate_jax.legends import Legend

# With fewer large maps than this, validation takes a strip of each rather than whole maps.
_MAPS_TO_SPARE_ONE = 5


class Dataset(NamedTuple):
    """Training examples, and held-out cases by name."""

    examples: Examples
    validation: dict[str, Cases]


def read_grids(
    pattern: str, legend: Legend, rank: int, keys: Sequence[str], cell_size: float
) -> Iterator[GridFile]:
    """Each file's class ids. A ROS map is resampled to `cell_size`, unless that is 0."""
    for values in read_all(pattern, rank, keys):
        file = values.with_legend(legend)
        if file.ros_map and cell_size:
            with about(file.path):
                zoom = file.ros_map.resolution / cell_size
                file = file._replace(grids=rescale(file.grids, zoom, ros.OCCUPIED))
        yield file


def read_observed(
    pattern: str, legend_text: str, classes: Sequence[str], rank: int, cell_size: float
) -> np.ndarray:
    """The partial grids of `data.observed`, which are all of one size."""
    legend = Legend(len(classes), legend_text, "--config.data.observed_legend")
    observed = stack(list(read_grids(pattern, legend, rank, OBSERVED_KEYS, cell_size)))
    check_observed(observed, pattern, legend, classes)
    return observed


def check_observed(
    observed: np.ndarray, pattern: str, legend: Legend, classes: Sequence[str]
) -> None:
    """Refuses partial grids whose legend is plainly missing."""
    if len(classes) == 2 and not (observed == 1).any():
        raise InputError(
            f"{pattern}: no cell is {classes[1]} (1); say which value is with {legend.option}"
        )
    if observed.max() != UNKNOWN:
        raise InputError(
            f"{pattern}: no cell is unknown ({UNKNOWN}), so there is nothing to learn "
            f"to fill; say which value is with {legend.option}, such as 0=unknown"
        )


def held_out_count(total: int, share: float) -> int:
    """How many of the last items validate. Neighbours are often alike, so none are shuffled."""
    return min(total - 1, max(1, round(total * share))) if share else 0


def split_maps(
    maps: list[np.ndarray], shape: Sequence[int], share: float
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Training and validation maps that share no cell."""
    if len(maps) >= _MAPS_TO_SPARE_ONE or not share:
        kept = len(maps) - held_out_count(len(maps), share)
        return maps[:kept], maps[kept:]
    training, validation = [], []
    for each in maps:
        rows = max(round(len(each) * share), 2 * max(shape))
        if 3 * rows <= len(each) and (each[-rows:] != each.flat[-1]).any():
            validation.append(each[-rows:])
            each = each[:-rows]
        training.append(each)
    return training, validation


def hide(truth: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> Cases:
    """Cases in which each grid is unknown wherever a random one of `masks` is."""
    return Cases(np.where(rng.choice(masks, len(truth)) == UNKNOWN, UNKNOWN, truth), truth)
