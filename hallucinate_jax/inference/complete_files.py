"""Completing files and folders."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.evaluation.pictures import save_picture
from hallucinate_jax.formats.grid_files import GridFile, read_file, write_arrays, write_file
from hallucinate_jax.formats.paths import SUFFIXES, find_files, relative_paths
from hallucinate_jax.inference.model import INPUT_KEYS, Model
from hallucinate_jax.label_sets import class_ids

_PROBABILITIES_PER_CALL = 2**24


def complete_files(
    model: Model,
    inputs: Sequence[str],
    output: Path,
    *,
    preview: Path | None = None,
    heat_maps: Sequence[str] = (),
    legend: str = "",
    **options: Any,
) -> list[Path]:
    """Completes every file that `inputs` name, and returns the paths written.

    With `heat_maps`, those classes' probabilities go beside each output, as arrays and as a
    picture. All inputs are read and checked before the first output is written.
    """
    labels = class_ids(heat_maps, model.classes)
    sources = list(dict.fromkeys(path for pattern in inputs for path in find_files(pattern)))
    targets = _targets(sources, output)
    written = targets + [path for target in targets if labels for path in _heat_paths(target)]
    written += [preview] if preview else []
    _refuse_overwriting(sources, written)

    meaning = model.spec.legend(legend, "--legend")
    by_size: dict[tuple[int, ...], list[GridFile]] = collections.defaultdict(list)
    for source, target in zip(sources, targets, strict=True):
        file = read_file(source, meaning, len(model.shape), INPUT_KEYS)
        # A legend changes the ids, to which the palette belongs.
        palette = None if legend else file.palette
        by_size[file.grids.shape].append(file._replace(path=target, palette=palette))

    for files in by_size.values():
        at_once = max(1, _PROBABILITIES_PER_CALL // len(model.classes) // files[0].grids.size)
        for start in range(0, len(files), at_once):
            _complete_group(model, files[start : start + at_once], heat_maps, **options)
    if preview:
        grids = np.concatenate([file.grids for file in next(iter(by_size.values()))])
        save_picture(model.draw(grids, heat_maps, **options), preview)
    return written


def _complete_group(
    model: Model, files: list[GridFile], heat_maps: Sequence[str], **options: Any
) -> None:
    """Completes files of one size together, and writes each to its path."""
    completion = model.complete(np.concatenate([file.grids for file in files]), **options)
    results = (np.split(array, len(files)) for array in completion)
    for file, grids, probabilities in zip(files, *results, strict=True):
        write_file(file._replace(grids=grids))
        if heat_maps:
            arrays, picture = _heat_paths(file.path)
            own = probabilities if file.stacked else probabilities[0]
            labels = class_ids(heat_maps, model.classes)
            write_arrays(arrays, {model.classes[label]: own[..., label] for label in labels})
            save_picture(model.draw(file.grids, heat_maps, **options), picture)


def _heat_paths(target: Path) -> tuple[Path, Path]:
    return target.with_suffix(".heat.npz"), target.with_suffix(".heat.png")


def _targets(sources: list[Path], output: Path) -> list[Path]:
    """The one output file, or each source's place in a folder that mirrors theirs."""
    if not output.suffix or output.is_dir():
        return [output / path for path in relative_paths(sources)]
    with about(f"--output={output}"):
        if output.suffix.lower() not in SUFFIXES:
            raise InputError(f"name a {', '.join(SUFFIXES)} file, or a folder with no suffix")
        if len(sources) > 1:
            raise InputError(f"is one file, but there are {len(sources)} inputs; name a folder")
    return [output]


def _refuse_overwriting(sources: list[Path], targets: list[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    inputs = set(map(identity, sources))
    uses = collections.Counter(map(os.path.abspath, targets))
    for target in targets:
        if target.exists() and identity(target) in inputs:
            raise InputError(f"{target}: is an input and would be overwritten; write elsewhere")
        if uses[os.path.abspath(target)] > 1:
            raise InputError(f"{target}: two outputs would have this name; rename one")
