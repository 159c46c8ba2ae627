"""Reading and writing grids as PNG, .npy and .npz files."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats.paths import (
    SUFFIXES,
    PathLike,
    atomic_write,
    find_files,
    relative_paths,
)
from hallucinate_jax.formats.png import read_png, write_png
from hallucinate_jax.grids import UNKNOWN, Cases, Legend, as_batch, format_shape

_DAMAGED = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    zipfile.BadZipFile,
    zlib.error,
    Image.DecompressionBombError,
)


class GridFile(NamedTuple):
    """A file's grids [N, *space], and what it takes to write the same kind of file back."""

    path: Path
    grids: np.ndarray
    stacked: bool = True
    palette: list[int] | None = None


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports whatever goes wrong while reading `path` as an InputError that names it."""
    with about(path):
        try:
            yield
        except InputError:
            raise
        except _DAMAGED as error:
            cause = str(error).split(". ")[0]
            raise InputError(f"cannot be read ({cause}); save or copy it again") from None


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"is not a {', '.join(SUFFIXES)} file; use one of these formats")
    return path.suffix.lower()


def read_values(path: Path, rank: int, keys: Sequence[str]) -> GridFile:
    """Reads a file's own values. Of several arrays in an .npz, it takes the first of `keys`."""
    with reading(path):
        is_png = check_suffix(path) == ".png"
        values, palette = read_png(path) if is_png else (_array(path, keys), None)
        return GridFile(path, as_batch(values, rank), values.ndim > rank, palette)


def read_file(path: Path, legend: Legend, rank: int, keys: Sequence[str] = ("grids",)) -> GridFile:
    """Reads a file as class ids."""
    file = read_values(path, rank, keys)
    with about(path):
        return file._replace(grids=legend.apply(file.grids))


def _array(path: Path, keys: Sequence[str]) -> np.ndarray:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        names = loaded.files if len(loaded) == 1 else [key for key in keys if key in loaded]
        if not names:
            raise InputError(f"holds the arrays {loaded.files}; name the one to use {keys[0]!r}")
        return loaded[names[0]]


def array_names(path: Path) -> set[str]:
    """The arrays in an .npz file; other files have none."""
    if path.suffix.lower() != ".npz":
        return set()
    with reading(path), zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def read_stack(pattern: PathLike, legend: Legend, rank: int, keys: Sequence[str]) -> np.ndarray:
    """All the grids under a file, folder or glob as [N, *space]. They must be of one size."""
    files = [read_file(path, legend, rank, keys) for path in find_files(pattern)]
    first = files[0]
    for file in files:
        if file.grids.shape[1:] != first.grids.shape[1:]:
            raise InputError(
                f"{file.path}: is {format_shape(file.grids.shape[1:])}, but {first.path} is "
                f"{format_shape(first.grids.shape[1:])}; these grids must all be of one size"
            )
    return np.concatenate([file.grids for file in files])


def read_cases(path: Path, classes: int, rank: int | None) -> Cases:
    """Test cases from an .npz file that holds `observed` and `truth`, and perhaps `synthetic`.

    With no `rank`, arrays of three or more axes are stacks.
    """
    names = array_names(path)
    if not {"observed", "truth"} <= names:
        raise InputError(f"{path}: a test file is an .npz with the arrays 'observed' and 'truth'")
    with reading(path):
        rank = rank or max(2, _array(path, ["truth"]).ndim - 1)
    observed, truth = (
        read_file(path, Legend(classes), rank, [key]).grids for key in ("observed", "truth")
    )
    with reading(path):
        if (truth == UNKNOWN).all():
            raise InputError(f"'truth' is {UNKNOWN} everywhere; it must hold class ids to score")
        if observed.shape != truth.shape:
            raise InputError(
                f"'observed' is {format_shape(observed.shape)} but 'truth' is "
                f"{format_shape(truth.shape)}; they must match"
            )
        return Cases(
            observed, truth, "synthetic" in names and bool(_array(path, ["synthetic"]).any())
        )


def read_tests(pattern: PathLike, classes: int, rank: int | None = None) -> dict[str, Cases]:
    """The cases of each test file. A single file is called `test`; several go by their names."""
    paths = find_files(pattern)
    names = [path.with_suffix("").as_posix() for path in relative_paths(paths)]
    cases = [read_cases(path, classes, rank) for path in paths]
    return dict(zip(names if paths[1:] else ["test"], cases, strict=True))


def write_file(file: GridFile) -> None:
    """Writes grids in the format that the path's suffix names. An .npz calls them `grids`."""
    with about(file.path):
        suffix = check_suffix(file.path)
        single = len(file.grids) == 1 and (suffix == ".png" or not file.stacked)
        values = file.grids[0] if single else file.grids
        if suffix == ".npz":
            return write_arrays(file.path, {"grids": values})
        if suffix == ".png" and values.ndim != 2:
            raise InputError("a PNG holds one 2-D grid; name a .npy or .npz file instead")
        with atomic_write(file.path) as stream:
            if suffix == ".png":
                write_png(stream, values, file.palette)
            else:
                np.save(stream, values)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_write(path) as stream:
        np.savez_compressed(stream, **arrays)
