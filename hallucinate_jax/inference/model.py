"""A trained model: NumPy in, NumPy out."""

import functools
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats.grid_files import read_file
from hallucinate_jax.formats.paths import PathLike
from hallucinate_jax.grids import UNKNOWN, Legend, as_batch
from hallucinate_jax.inference.storage import MODEL_FILE, ModelSpec, read_model
from hallucinate_jax.inference.tiles import predict_in_tiles
from hallucinate_jax.methods.interface import Method, Variables

# Batches are padded to one of these sizes, so that few are ever compiled.
_BATCH_SIZES = (1, 16, 128)
# A call works through its batch in parts, whose activations stay in the cache.
_PART = 16


class Completion(NamedTuple):
    """Class ids [..., *space] as uint8, and their probabilities [..., *space, K] as float32."""

    grid: np.ndarray
    probabilities: np.ndarray


def _predict(method: Method, variables: Variables, grids: jax.Array, denoise: bool) -> jax.Array:
    parts = grids.reshape(-1, min(_PART, len(grids)), *grids.shape[1:])
    probabilities = jax.lax.map(functools.partial(method.predict, variables), parts)
    probabilities = probabilities.reshape(*grids.shape, -1)
    if denoise:
        return probabilities
    certain = jax.nn.one_hot(grids, probabilities.shape[-1])
    return jnp.where(grids[..., None] == UNKNOWN, probabilities, certain)


class Model:
    """Completes grids. Get one from `load`."""

    def __init__(self, spec: ModelSpec, variables: Variables) -> None:
        self.spec = spec
        self._variables = jax.device_put(variables)
        self._predict = jax.jit(functools.partial(_predict, spec.build()), static_argnums=2)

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

        predict = functools.partial(self._probabilities, denoise=denoise)
        probabilities = predict_in_tiles(predict, grids, self.shape, len(self.classes))
        completed = probabilities.argmax(axis=-1).astype(np.uint8)
        if stacked:
            return Completion(completed, probabilities)
        return Completion(completed[0], probabilities[0])

    def _probabilities(self, grids: np.ndarray, denoise: bool) -> np.ndarray:
        size = next((size for size in _BATCH_SIZES if size >= len(grids)), _BATCH_SIZES[-1])
        result = np.empty((*grids.shape, len(self.classes)), np.float32)
        for start in range(0, len(grids), size):
            chunk = grids[start : start + size]
            padded = np.resize(chunk, (size, *chunk.shape[1:]))
            predicted = self._predict(self._variables, padded, denoise)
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
