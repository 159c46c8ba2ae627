"""Completing files and folders."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.evaluation import pictures
from hallucinate_jax.formats.grid_files import GridFile, read_file, write_file
from hallucinate_jax.formats.paths import SUFFIXES, find_files
from hallucinate_jax.grids import Legend
from hallucinate_jax.inference.model import Model

_CELLS_PER_CALL = 2**22


def complete_files(
    model: Model,
    inputs: Sequence[str],
    output: Path,
    *,
    legend: str = "",
    denoise: bool = False,
    preview: Path | None = None,
) -> list[Path]:
    """Completes every file that `inputs` name, and returns the paths written.

    All inputs are read and checked before the first output is written.
    """
    sources = list(dict.fromkeys(path for pattern in inputs for path in find_files(pattern)))
    targets = _targets(sources, output.expanduser())
    _refuse_overwriting(sources, targets + ([preview] if preview else []))
    meaning = Legend(len(model.classes), legend, "--legend")
    by_size: dict[tuple[int, ...], list[GridFile]] = collections.defaultdict(list)
    for source, target in zip(sources, targets, strict=True):
        file = read_file(source, meaning, len(model.shape), ("observed", "grids"))
        by_size[file.grids.shape].append(file._replace(path=target))

    for files in by_size.values():
        files_per_call = max(1, _CELLS_PER_CALL // files[0].grids.size)
        for start in range(0, len(files), files_per_call):
            group = files[start : start + files_per_call]
            grids = np.concatenate([file.grids for file in group])
            completed = np.split(model.complete(grids, denoise=denoise).grid, len(group))
            for file, result in zip(group, completed, strict=True):
                write_file(file._replace(grids=result))
    if preview:
        grids = np.concatenate([file.grids for file in next(iter(by_size.values()))])
        shown = grids[pictures.example_rows(len(grids))]
        grid, probabilities = model.complete(shown, denoise=denoise)
        picture = pictures.completion_picture(shown, probabilities, grid, None, model.classes)
        pictures.save_picture(picture, preview)
    return targets


def _targets(sources: list[Path], output: Path) -> list[Path]:
    """The one output file, or each source's place in a folder that mirrors theirs."""
    with about(f"--output={output}"):
        if output.suffix and not output.is_dir():
            if output.suffix.lower() not in SUFFIXES:
                raise InputError(f"name a {', '.join(SUFFIXES)} file, or a folder with no suffix")
            if len(sources) > 1:
                raise InputError(f"is one file, but there are {len(sources)} inputs; name a folder")
            return [output]
    absolute = [Path(os.path.abspath(source)) for source in sources]
    root = os.path.commonpath([source.parent for source in absolute])
    return [output / source.relative_to(root) for source in absolute]


def _refuse_overwriting(sources: list[Path], targets: list[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    inputs = set(map(identity, sources))
    for target in targets:
        if target.exists() and identity(target) in inputs:
            raise InputError(f"{target}: is an input and would be overwritten; write elsewhere")
    if len(set(map(os.path.abspath, targets))) < len(targets):
        raise InputError(f"{targets[-1]}: is both an output and the preview; name two files")
