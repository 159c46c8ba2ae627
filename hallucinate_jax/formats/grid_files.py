"""Reading and writing grids, in whichever format a path names."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats import ros, tfds
from hallucinate_jax.formats.arrays import read_array, write_array, write_arrays
from hallucinate_jax.formats.buckets import PathLike, fetched
from hallucinate_jax.formats.images import IMAGE_SUFFIXES, ImageStyle, read_image, write_image
from hallucinate_jax.formats.paths import atomic_write, find_files, reading
from hallucinate_jax.grids import as_batch, format_shape
from hallucinate_jax.legends import Legend

SUFFIXES = (".png", ".npy", ".npz", ".pgm", *ros.YAML_SUFFIXES)
OBSERVED_KEYS, PRIOR_KEYS = ("observed", "grids"), ("grids", "prior", "truth")


class GridFile(NamedTuple):
    """A file's grids [N, *space], and what it takes to write the same kind of file back."""

    path: Path
    grids: np.ndarray
    stacked: bool = True
    style: ImageStyle = ImageStyle()
    ros_map: ros.RosMap | None = None

    def with_legend(self, legend: Legend) -> "GridFile":
        """The same file with class ids for values."""
        with about(self.path):
            if self.ros_map and legend.text:
                raise InputError(f"a ROS map's YAML says what it means; leave out {legend.option}")
            try:
                return self._replace(grids=legend.apply(self.grids))
            except InputError as error:
                hint = "; if it is a ROS map, name its YAML" * (self.path.suffix.lower() == ".pgm")
                raise InputError(f"{error}{hint}") from None


class InMemory(NamedTuple):
    """Grids that were read already, standing in for the path of this name."""

    name: str
    file: GridFile

    def __str__(self) -> str:
        return self.name


def find_grids(pattern: PathLike) -> list[Path]:
    """The grid files under a file, folder or glob. A ROS map's YAML stands for its image."""
    local = fetched(pattern)
    if local.is_file():
        return [local]
    files = find_files(local, SUFFIXES)
    images = {
        path: ros.image_of(path) for path in files if path.suffix.lower() in ros.YAML_SUFFIXES
    }
    in_maps = {image.resolve() for image in images.values() if image}
    files = [path for path in files if images.get(path, True)]
    if not files:
        raise InputError(f"{pattern}: holds no grid file or ROS map; check the path")
    return [path for path in files if not in_maps or path.resolve() not in in_maps]


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"is not a {', '.join(SUFFIXES)} file; use one of these formats")
    return path.suffix.lower()


def read_values(path: Path, rank: int | None, keys: Sequence[str]) -> GridFile:
    """Reads a file's own values. With no `rank`, an array of three or more axes is a stack."""
    with reading(path):
        suffix, style, ros_map = check_suffix(path), ImageStyle(), None
        if suffix in ros.YAML_SUFFIXES:
            values, ros_map = ros.read_map(path)
        elif suffix in IMAGE_SUFFIXES:
            values, style = read_image(path)
        else:
            values = read_array(path, keys)
        rank = rank or max(2, values.ndim - 1)
        return GridFile(path, as_batch(values, rank), values.ndim > rank, style, ros_map)


def read_file(path: Path, legend: Legend, rank: int, keys: Sequence[str] = ("grids",)) -> GridFile:
    """Reads a file as class ids."""
    return read_values(path, rank, keys).with_legend(legend)


def read_all(
    pattern: PathLike | InMemory, rank: int | None, keys: Sequence[str]
) -> Iterator[GridFile]:
    """The own values of each file under a path, or of each example of a TFDS dataset."""
    if isinstance(pattern, InMemory):
        with about(pattern):
            yield pattern.file._replace(
                grids=as_batch(pattern.file.grids, rank or pattern.file.grids.ndim - 1)
            )
    elif str(pattern).startswith(tfds.PREFIX):
        with reading(Path(pattern)):
            feature = tfds.open_feature(str(pattern), keys)
            for rows in np.array_split(range(feature.examples), 1 + feature.examples // 1000):
                for values in feature.read(rows.tolist()):
                    yield GridFile(
                        Path(pattern), as_batch(values, rank or values.ndim), stacked=False
                    )
    else:
        yield from (read_values(path, rank, keys) for path in find_grids(pattern))


def stack(files: Sequence[GridFile]) -> np.ndarray:
    """The files' grids as [N, *space]. They must be of one size."""
    first = files[0]
    for file in files:
        if file.grids.shape[1:] != first.grids.shape[1:]:
            raise InputError(
                f"{file.path}: is {format_shape(file.grids.shape[1:])}, but {first.path} is "
                f"{format_shape(first.grids.shape[1:])}; these grids must all be of one size"
            )
    return (
        np.concatenate([file.grids for file in files])
        if files[1:]
        else np.ascontiguousarray(first.grids)
    )


def read_stack(
    pattern: PathLike, legend: Legend, rank: int | None, keys: Sequence[str]
) -> np.ndarray:
    """The class ids of all the grids under a path, as [N, *space]."""
    return stack([file.with_legend(legend) for file in read_all(pattern, rank, keys)])


def check_writable(file: GridFile) -> list[Path]:
    """The paths that `write_file` would write, or an InputError if the format cannot hold it."""
    with about(file.path):
        suffix = check_suffix(file.path)
        if suffix not in (".npy", ".npz") and (len(file.grids), file.grids.ndim) != (1, 3):
            raise InputError(
                f"a {suffix} file holds one 2-D grid; name a .npy or .npz file instead"
            )
        if suffix not in ros.YAML_SUFFIXES:
            return [file.path]
        if file.ros_map is None:
            raise InputError("a ROS map needs a resolution; give the input's with --cell_size")
        return [file.path, ros.image_path(file.path, file.ros_map)]


def write_file(file: GridFile) -> None:
    """Writes grids in the format that the path's suffix names. An .npz calls them `grids`."""
    check_writable(file)
    suffix = file.path.suffix.lower()
    with about(file.path):
        if suffix in IMAGE_SUFFIXES:
            with atomic_write(file.path) as stream:
                write_image(stream, suffix, file.grids[0], file.style)
        elif file.ros_map and suffix in ros.YAML_SUFFIXES:
            ros.write_map(file.path, file.grids[0], file.ros_map)
        else:
            values = file.grids if file.stacked else file.grids[0]
            if suffix == ".npz":
                write_arrays(file.path, {"grids": values})
            else:
                write_array(file.path, values)
