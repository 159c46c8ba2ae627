"""Finding the rank, grid size, classes and cell size of a user's own data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.cases import read_tests
from hallucinate_jax.formats.grid_files import OBSERVED_KEYS, PRIOR_KEYS, GridFile, read_all
from hallucinate_jax.grids import UNKNOWN, format_shape
from hallucinate_jax.label_sets import CLASSES_FILE
from hallucinate_jax.legends import Legend, listed

# By rank: the side of a window. Grids of up to twice that are trained on whole.
_WINDOW = {2: 64, 3: 32}
_KEYS = {"prior": PRIOR_KEYS, "observed": OBSERVED_KEYS}


def survey(data: Mapping[str, Any]) -> dict[str, Any]:
    """A custom config's `data` section, with the fields that were left empty filled in."""
    if not data["prior"]:
        raise InputError("--config.data.prior is missing; name your complete grids or maps")
    if len(data["shape"]) not in (0, *_WINDOW):
        raise InputError(f"data.shape: {data['shape']} is neither 2-D nor 3-D")
    sources = {
        source: list(read_all(data[source], len(data["shape"]) or None, keys))
        for source, keys in _KEYS.items()
        if data[source]
    }
    resolutions = [
        file.ros_map.resolution for files in sources.values() for file in files if file.ros_map
    ]
    cell_size = data["cell_size"] or max(resolutions, default=0.0)
    return {
        **data,
        "cell_size": cell_size,
        "classes": data["classes"] or _classes(sources, data),
        "shape": data["shape"] or _shape(sources, _rank(sources, data["test"]), cell_size),
    }


def _rank(sources: Mapping[str, Sequence[GridFile]], test: str) -> int:
    """An array of three axes may be a 3-D grid or a stack of 2-D ones. Other files settle it."""
    files = [file for files in sources.values() for file in files]
    sure = {
        file.grids.ndim - 1: file.path for file in files if file.grids.ndim > 3 or not file.stacked
    }
    if len(sure) > 1 or not set(sure) <= set(_WINDOW):
        found = " but ".join(f"{path} is {rank}-D" for rank, path in sure.items())
        raise InputError(f"{found}; the data must be all 2-D or all 3-D")
    if sure:
        return next(iter(sure))
    if test:
        return next(iter(read_tests(test, UNKNOWN).values())).truth.ndim - 1
    if len(files) == len(sources):
        return 2
    volume = files[0].grids.shape
    raise InputError(
        f"{files[0].path}: is {format_shape(volume)}, which could be one 3-D grid or a stack of "
        f"2-D ones; say which with --config.data.shape={','.join(map(str, volume))} "
        f"or --config.data.shape={','.join(map(str, volume[1:]))}"
    )


def _shape(
    sources: Mapping[str, Sequence[GridFile]], rank: int, cell_size: float
) -> tuple[int, ...]:
    def size(file: GridFile) -> np.ndarray:
        zoom = file.ros_map.resolution / cell_size if file.ros_map else 1
        return np.round(np.multiply(file.grids.shape[-rank:], zoom)).astype(int)

    smallest = np.min([size(file) for files in sources.values() for file in files], axis=0)
    if smallest.max() > 2 * _WINDOW[rank]:
        smallest = np.minimum(smallest, _WINDOW[rank])
    return tuple(smallest.tolist())


def _classes(sources: Mapping[str, Sequence[GridFile]], data: Mapping[str, Any]) -> tuple[str, ...]:
    table = Path(str(data["prior"])).expanduser() / CLASSES_FILE
    if table.is_file():
        return (str(table),)
    if all(file.ros_map for file in sources["prior"]):
        return ("occupied", "free")
    found = np.zeros(UNKNOWN + 1, bool)
    for source, files in sources.items():
        legend = Legend(UNKNOWN, data[f"{source}_legend"], f"--config.data.{source}_legend")
        for file in files:
            found[file.with_legend(legend).grids] = True
    ids = np.flatnonzero(found[:UNKNOWN])
    # Grey levels such as 0, 128 and 255 are not class ids.
    if len(ids) < 2 or ids[-1] >= 4 * len(ids):
        raise InputError(
            f"{data['prior']}: found the values {listed(np.flatnonzero(found))}, which do not look "
            "like class ids; say what they mean with --config.data.prior_legend, such as "
            "128=unknown,255=1, or give their number with --config.data.classes"
        )
    return (str(ids[-1] + 1),)
