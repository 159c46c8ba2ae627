"""A trained model: NumPy in, NumPy out."""

from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats.grid_files import read_file
from hallucinate_jax.formats.paths import PathLike
from hallucinate_jax.grids import UNKNOWN, Legend, as_batch
from hallucinate_jax.inference.storage import MODEL_FILE, ModelSpec, read_model
from hallucinate_jax.inference.tiles import predict_in_tiles
from hallucinate_jax.methods.interface import Variables

# Batches are padded to one of these sizes, so that few are ever compiled.
_BATCH_SIZES = (1, 8, 64)


class Completion(NamedTuple):
    """Class ids [..., *space] as uint8, and their probabilities [..., *space, K] as float32."""

    grid: np.ndarray
    probabilities: np.ndarray


class Model:
    """Completes grids. Get one from `load`."""

    def __init__(self, spec: ModelSpec, variables: Variables) -> None:
        self.spec = spec
        self._variables = jax.device_put(variables)
        self._predict = jax.jit(spec.build().predict)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, by id."""
        return self.spec.classes

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of the grids that the model was trained on."""
        return self.spec.shape

    def complete(
        self, grid: ArrayLike | PathLike, *, legend: str = "", denoise: bool = False
    ) -> Completion:
        """Fills the unknown cells of one grid or a batch, of any size.

        Args:
            grid: Class ids with 255 for unknown, or a PNG, .npy or .npz file of them.
            legend: What other values mean, such as `0=1,1=0,3=unknown`.
            denoise: Let the model change known cells too.
        """
        meaning, rank = Legend(len(self.classes), legend, "legend="), len(self.shape)
        if isinstance(grid, str | Path):
            file = read_file(Path(grid), meaning, rank, ("observed", "grids"))
            grids, stacked = file.grids, file.stacked
        else:
            with about("the grid"):
                values = np.asarray(grid)
                grids, stacked = meaning.apply(as_batch(values, rank)), values.ndim > rank

        probabilities = predict_in_tiles(self._probabilities, grids, self.shape, len(self.classes))
        if not denoise:
            known = grids != UNKNOWN
            probabilities[known] = np.eye(len(self.classes), dtype=np.float32)[grids[known]]
        completed = probabilities.argmax(axis=-1).astype(np.uint8)
        if stacked:
            return Completion(completed, probabilities)
        return Completion(completed[0], probabilities[0])

    def _probabilities(self, grids: np.ndarray) -> np.ndarray:
        size = next((size for size in _BATCH_SIZES if size >= len(grids)), _BATCH_SIZES[-1])
        result = np.empty((*grids.shape, len(self.classes)), np.float32)
        for start in range(0, len(grids), size):
            chunk = grids[start : start + size]
            predicted = self._predict(self._variables, np.resize(chunk, (size, *chunk.shape[1:])))
            result[start : start + size] = np.asarray(predicted)[: len(chunk)]
        return result


def model_file(source: PathLike) -> Path:
    """The model file that a workdir holds, or `source` itself if it is a file."""
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source}: no such workdir or model file; check the path")
    if path.is_dir() and not (path / MODEL_FILE).exists():
        raise InputError(f"{source}: holds no {MODEL_FILE}; name a workdir that has been trained")
    return path / MODEL_FILE if path.is_dir() else path


def load(source: PathLike) -> Model:
    """Loads the model of a workdir, or a copy of its model.npz."""
    return Model(*read_model(model_file(source)))
