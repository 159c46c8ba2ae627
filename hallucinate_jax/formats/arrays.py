"""NumPy's .npy and .npz files. An array's header is checked before the array is loaded."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.paths import atomic_write, reading
from hallucinate_jax.grids import check_size


def read_array(path: Path, keys: Sequence[str]) -> np.ndarray:
    """The file's array. Of several in an .npz, the first of `keys` that is there."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return _checked(file, path.stat().st_size)
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        names = list(members) if len(members) == 1 else [key for key in keys if key in members]
        if not names:
            raise InputError(f"holds the arrays {list(members)}; name the one to use {keys[0]!r}")
        with archive.open(members[names[0]]) as file:
            return _checked(file, members[names[0]].file_size)


def _checked(file: IO[bytes], length: int) -> np.ndarray:
    first_version = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        file
    )
    if dtype.hasobject:
        raise InputError("holds pickled objects, which are never loaded; save an array of numbers")
    check_size(shape)
    if length - file.tell() < math.prod(shape) * dtype.itemsize:
        raise InputError("is truncated; save or copy it again")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def array_names(path: Path) -> set[str]:
    """The arrays in an .npz file; other files have none."""
    if path.suffix.lower() != ".npz":
        return set()
    with reading(path), zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def write_array(path: Path, array: np.ndarray) -> None:
    with atomic_write(path) as file:
        np.save(file, array)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_write(path) as file:
        np.savez_compressed(file, **arrays)
