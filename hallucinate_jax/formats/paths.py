"""Finding input files, and writing output files whole or not at all."""

import collections
import contextlib
import glob
import io
import json
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import yaml

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats.buckets import PathLike, fetched, is_remote

_DAMAGED = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    zipfile.BadZipFile,
    zlib.error,
    yaml.YAMLError,
    tokenize.TokenError,
)


def find_files(pattern: PathLike, suffixes: Sequence[str]) -> list[Path]:
    """A file, or those with one of `suffixes` in a folder (at any depth) or a glob, sorted."""
    path = fetched(pattern)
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
    files = {file for file in files if file.suffix.lower() in suffixes and file.is_file()}
    if not files:
        raise InputError(f"{pattern}: holds no {', '.join(suffixes)} file; check the path")
    return sorted(files)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports whatever goes wrong while reading `path` as an InputError that names it."""
    with about(path):
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"has no field {error}; check that it is the right file") from None
        except _DAMAGED as error:
            cause = " ".join(str(error).split(". ")[0].split())[:200]
            raise InputError(f"cannot be read ({cause}); save or copy it again") from None


def refuse_overwriting(sources: Iterable[Path], targets: Sequence[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    inputs = set(map(identity, sources))
    uses = collections.Counter(map(os.path.abspath, targets))
    for target in targets:
        if not is_remote(target) and target.exists() and identity(target) in inputs:
            raise InputError(f"{target}: is an input and would be overwritten; write elsewhere")
        if uses[os.path.abspath(target)] > 1:
            raise InputError(f"{target}: two outputs would have this name; rename one")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` only once it is complete."""
    if is_remote(path):
        # An object appears in a bucket only when its upload has finished.
        buffer = io.BytesIO()
        yield buffer
        path.write_bytes(buffer.getvalue())
        return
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


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: object) -> None:
    write_text(path, f"{json.dumps(content, indent=2)}\n")


def relative_paths(files: list[Path]) -> list[Path]:
    """Each file's path below the deepest folder that holds them all."""
    absolute = [Path(os.path.abspath(file)) for file in files]
    root = os.path.commonpath([file.parent for file in absolute])
    return [file.relative_to(root) for file in absolute]
