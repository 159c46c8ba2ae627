"""Finding input files, and writing output files whole or not at all."""

import contextlib
import glob
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from hallucinate_jax.errors import InputError

SUFFIXES = (".png", ".npy", ".npz")
PathLike = str | os.PathLike[str]


def find_files(pattern: PathLike) -> list[Path]:
    """The grid files that a file, a folder (searched recursively) or a glob names, sorted."""
    path = Path(pattern).expanduser()
    if path.is_file():
        return [path]
    matches = [str(path)] if path.exists() else glob.glob(str(path), recursive=True)
    if not matches:
        raise InputError(f"{pattern}: no such file or folder; check the path")
    # glob passes over hidden entries, such as macOS's ._ files and .ipynb_checkpoints.
    inside = [
        glob.glob(os.path.join(glob.escape(match), "**"), recursive=True) for match in matches
    ]
    files = {Path(name) for names in [matches, *inside] for name in names}
    files = {file for file in files if file.suffix.lower() in SUFFIXES and file.is_file()}
    if not files:
        raise InputError(f"{pattern}: holds no {', '.join(SUFFIXES)} file; check the path")
    return sorted(files)


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def write_json(path: Path, content: object) -> None:
    write_text(path, f"{json.dumps(content, indent=2)}\n")


def relative_paths(files: list[Path]) -> list[Path]:
    """Each file's path below the deepest folder that holds them all."""
    absolute = [Path(os.path.abspath(file)) for file in files]
    root = os.path.commonpath([file.parent for file in absolute])
    return [file.relative_to(root) for file in absolute]
