"""A user's grid, from an array or a file, with what a model needs to know about it."""

import math
from pathlib import Path
from typing import NamedTuple, Union

import numpy as np
from numpy.typing import ArrayLike

from hallucinate_jax import blocks, legends
from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats.buckets import PathLike, fetched
from hallucinate_jax.formats.grid_files import OBSERVED_KEYS, GridFile, read_values
from hallucinate_jax.formats.images import IMAGE_SUFFIXES
from hallucinate_jax.grids import UNKNOWN, as_batch, format_shape
from hallucinate_jax.inference.storage import ModelSpec

# A robot plans on a ROS map, so a guess stays within so many metres of what was seen.
_ROS_REACH = 1.0


class Request(NamedTuple):
    """Class ids [N, *space], their cell size in metres or 0, and the model's cells for each."""

    grids: np.ndarray
    stacked: bool
    is_ros: bool
    cell_size: float
    zoom: float

    def reach_in_cells(self, reach: float | None) -> float:
        if reach is None:
            reach = _ROS_REACH if self.is_ros else math.inf
        if not reach >= 0:
            raise InputError(f"reach: {reach} is out of range; give metres, or inf for no limit")
        if reach < math.inf and not self.cell_size:
            raise InputError("reach: is in metres, and the model has no cell size; give cell_size")
        return reach and reach / (self.cell_size or 1)


Source = Union[ArrayLike, PathLike, Request]  # noqa: UP007


def _values(source: Source, rank: int, keys: tuple[str, ...], name: str) -> GridFile:
    if isinstance(source, str | Path):
        return read_values(fetched(source), rank, keys)
    with about(name):
        values = np.asarray(source)
        return GridFile(Path(name), as_batch(values, rank), values.ndim > rank)


def read(
    spec: ModelSpec, source: Source, legend: str, cell_size: float | None, as_blocks: bool
) -> Request:
    if isinstance(source, Request):
        return source
    file = _values(source, len(spec.shape), OBSERVED_KEYS, "the grid")
    meaning = spec.legend(legend, "legend=")
    refuse_black_and_white([file], meaning)
    return from_file(spec, file, meaning, cell_size, as_blocks)


def from_file(
    spec: ModelSpec,
    file: GridFile,
    legend: legends.Legend,
    cell_size: float | None,
    as_blocks: bool,
) -> Request:
    """The request for a file's own values."""
    grids = file.with_legend(legend).grids
    is_ros = bool(file.ros_map) or legend.text == legends.ROS
    if cell_size is not None and not 0 < cell_size < math.inf:
        raise InputError(f"cell_size: {cell_size} must be above 0, in metres")
    if file.ros_map and cell_size not in (None, file.ros_map.resolution):
        raise InputError(f"{file.path}: states its own resolution; leave out cell_size")
    cell_size = file.ros_map.resolution if file.ros_map else cell_size
    if is_ros and not cell_size:
        raise InputError(f"{file.path}: give the ROS map's resolution as cell_size, in metres")
    if is_ros and len(spec.classes) != 2:
        raise InputError(f"{file.path}: a ROS map has 2 classes, and the model {len(spec.classes)}")
    if as_blocks and not spec.works_on_blocks:
        raise InputError("as_blocks: only label models work on blocks; leave it out")
    zoom = cell_size / spec.cell_size if cell_size and spec.cell_size else 1.0
    grids = as_block_matrices(spec, grids) if as_blocks else grids
    return Request(grids, file.stacked, is_ros, cell_size or spec.cell_size, zoom)


def refuse_black_and_white(files: list[GridFile], legend: legends.Legend) -> None:
    """In images of only 0 and 255, white could as well be class 1 as unknown."""
    if legend.text or legend.classes != 2:
        return
    for file in files:
        is_grey_image = file.path.suffix.lower() in IMAGE_SUFFIXES and not file.style.palette
        if not is_grey_image or not ((file.grids == 0) | (file.grids == UNKNOWN)).all():
            return
    if {0, UNKNOWN} == {int(end) for file in files for end in (file.grids.min(), file.grids.max())}:
        flag = legend.option.removesuffix("=")
        raise InputError(
            f"{files[0].path}: found only the values 0, 255, and white could mean two things; say "
            f"which with {flag}=255=unknown or, if black is unknown, {flag}=0=unknown,255=1"
        )


def read_mask(source: Source, shape: tuple[int, ...]) -> np.ndarray:
    """True where a mask, for every grid of [N, *space] or for each, is not 0."""
    file = _values(source, len(shape) - 1, ("fill", "grids"), "fill")
    if file.grids.shape not in (shape, (1, *shape[1:])):
        raise InputError(
            f"{file.path}: is {format_shape(file.grids.shape)} but the grids are "
            f"{format_shape(shape)}; give one mask of their size, or one for each"
        )
    if file.grids.dtype.kind not in "buif" or not np.isin(file.grids, (0, file.grids.max())).all():
        raise InputError(f"{file.path}: a fill mask holds 0, and one other value where to fill")
    return np.broadcast_to(file.grids != 0, shape)


def is_block_matrix(spec: ModelSpec, grids: np.ndarray) -> bool:
    return bool(np.less(grids.shape[1:], np.multiply(spec.shape, 2)).all())


def as_block_matrices(spec: ModelSpec, grids: np.ndarray) -> np.ndarray:
    """Any known pixel counts, so that sparse labels are not lost."""
    if is_block_matrix(spec, grids):
        return grids
    return np.stack([blocks.block_map(grid, spec.shape, last_resort=UNKNOWN) for grid in grids])
