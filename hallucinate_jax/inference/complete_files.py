"""Completing files and folders."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hallucinate_jax import legends
from hallucinate_jax.errors import InputError, about
from hallucinate_jax.evaluation import pictures
from hallucinate_jax.formats import grid_files, ros
from hallucinate_jax.formats.arrays import write_array, write_arrays
from hallucinate_jax.formats.grid_files import GridFile
from hallucinate_jax.formats.images import ImageStyle
from hallucinate_jax.formats.paths import refuse_overwriting, relative_paths
from hallucinate_jax.inference import request
from hallucinate_jax.inference.bands import VALUES_PER_BAND
from hallucinate_jax.inference.completion import Completion
from hallucinate_jax.inference.model import Model
from hallucinate_jax.label_sets import class_ids


class _Job(NamedTuple):
    """An input's own values under its output's path, and its class ids."""

    file: GridFile
    given: request.Request


@dataclasses.dataclass(frozen=True)
class Extras:
    """What to write beside each output."""

    probabilities: bool = False
    entropy: bool = False
    guessed: bool = False
    heat_maps: Sequence[str] = ()

    def paths(self, file: GridFile) -> dict[str, Path]:
        mask = "png" if not file.stacked and file.grids.ndim == 3 else "npy"
        endings = {
            "probabilities": self.probabilities and "probabilities.npy",
            "entropy": self.entropy and "entropy.npy",
            "guessed": self.guessed and f"guessed.{mask}",
            "heat": self.heat_maps and "heat.npz",
            "heat picture": self.heat_maps and "heat.png",
        }
        return {kind: file.path.with_suffix(f".{end}") for kind, end in endings.items() if end}


def complete_files(
    model: Model,
    inputs: Sequence[str],
    output: Path,
    extras: Extras,
    *,
    preview: Path | None = None,
    legend: str = "",
    keep_values: bool = False,
    cell_size: float | None = None,
    as_blocks: bool = False,
    fill: Path | None = None,
    protected: Sequence[Path] = (),
    **options: Any,
) -> list[Path]:
    """Completes every file that `inputs` name, and returns the paths written.

    All inputs are read and checked before the first output is written.
    """
    labels = class_ids(extras.heat_maps, model.classes)
    if keep_values and as_blocks:
        raise InputError("--keep_values and --as_blocks do not go together; leave one out")
    sources = list(dict.fromkeys(path for each in inputs for path in grid_files.find_grids(each)))
    targets = _targets(sources, output)
    meaning = model.spec.legend(legend, "--legend")
    files = [
        grid_files.read_values(path, len(model.shape), grid_files.OBSERVED_KEYS) for path in sources
    ]
    request.refuse_black_and_white(files, meaning)

    groups: dict[Any, list[_Job]] = collections.defaultdict(list)
    written = []
    for file, target in zip(files, targets, strict=True):
        given = request.from_file(model.spec, file, meaning, cell_size, as_blocks)
        given.reach_in_cells(options.get("reach"))
        ros_map = file.ros_map or (ros.new_map(given.cell_size) if given.cell_size else None)
        job = _Job(file._replace(path=target, ros_map=ros_map), given)
        written += [*grid_files.check_writable(job.file), *extras.paths(job.file).values()]
        groups[given.grids.shape, given[2:]].append(job)
    masks = {key: request.read_mask(fill, key[0]) for key in groups if fill}
    written += [preview] if preview else []
    images = [file.ros_map.image for file in files if file.ros_map]
    refuse_overwriting([*sources, *images, *protected, *filter(None, [fill])], written)

    for key, jobs in groups.items():
        at_once = max(1, VALUES_PER_BAND // len(model.classes) // jobs[0].given.grids.size)
        for start in range(0, len(jobs), at_once):
            part = jobs[start : start + at_once]
            grids = np.concatenate([job.given.grids for job in part])
            small_preview = preview and grids[0].size * len(model.classes) <= VALUES_PER_BAND
            result = model.complete(
                part[0].given._replace(grids=grids, stacked=True),
                fill=np.concatenate([masks[key]] * len(part)) if fill else None,
                probabilities=bool(
                    extras.probabilities or extras.entropy or labels or small_preview
                ),
                **options,
            )
            for index, job in enumerate(part):
                own = result.rows(
                    slice(index * len(job.given.grids), (index + 1) * len(job.given.grids))
                )
                _write_grids(job, own.grid, meaning, keep_values)
                _write_extras(model, job, own, extras)
            if preview:
                _draw(model, grids, result, labels, preview)
                preview = None
    return written


def _write_grids(job: _Job, grids: np.ndarray, legend: legends.Legend, keep_values: bool) -> None:
    file, suffix = job.file, job.file.path.suffix.lower()
    # In a ROS array 0 is free, so class ids there would mean the opposite of what they should.
    keep_values |= legend.text == legends.ROS and suffix in (".npy", ".npz")
    if keep_values and suffix not in ros.YAML_SUFFIXES:
        grids = legend.restore(grids, file.grids)
    elif file.style.palette and legend.text:
        colours = np.resize(np.reshape(file.style.palette, (-1, 3)), (256, 3))
        file = file._replace(
            style=file.style._replace(palette=legend.recolour(colours).ravel().tolist())
        )
    grid_files.write_file(file._replace(grids=grids))


def _write_extras(model: Model, job: _Job, result: Completion, extras: Extras) -> None:
    own = result if job.file.stacked else result.rows(0)
    labels = class_ids(extras.heat_maps, model.classes)
    for kind, path in extras.paths(job.file).items():
        if kind == "heat":
            write_arrays(path, {model.classes[c]: own.probabilities[..., c] for c in labels})
        elif kind == "heat picture":
            _draw(model, job.given.grids, result, labels, path)
        elif path.suffix == ".png":
            grid_files.write_file(GridFile(path, result.guessed, style=ImageStyle("1")))
        else:
            write_array(path, getattr(own, kind))


def _draw(
    model: Model, grids: np.ndarray, result: Completion, labels: list[int], path: Path
) -> None:
    rows = pictures.example_rows(len(grids))
    shown = pictures.Shown(grids[rows], result.probabilities[rows], result.grid[rows])
    pictures.save_picture(pictures.completion_picture(shown, model.spec.labels, labels), path)


def _targets(sources: list[Path], output: Path) -> list[Path]:
    """The one output file, or each source's place in a folder that mirrors theirs."""
    if not output.suffix or output.is_dir():
        return [output / path for path in relative_paths(sources)]
    with about(f"--output={output}"):
        if output.suffix.lower() not in grid_files.SUFFIXES:
            suffixes = ", ".join(grid_files.SUFFIXES)
            raise InputError(f"name a {suffixes} file, or a folder with no suffix")
        if len(sources) > 1:
            raise InputError(f"is one file, but there are {len(sources)} inputs; name a folder")
    return [output]
