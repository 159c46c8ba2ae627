"""A trained model: NumPy in, NumPy out."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from hallucinate_jax import blocks
from hallucinate_jax.errors import InputError, about
from hallucinate_jax.evaluation import pictures
from hallucinate_jax.formats.grid_files import read_file
from hallucinate_jax.formats.paths import PathLike
from hallucinate_jax.grids import UNKNOWN, as_batch
from hallucinate_jax.inference.batching import batched
from hallucinate_jax.inference.storage import MODEL_FILE, ModelSpec, read_model
from hallucinate_jax.inference.tiles import predict_in_tiles
from hallucinate_jax.label_sets import class_ids
from hallucinate_jax.methods.interface import Method, Variables

INPUT_KEYS = ("observed", "grids")


class Completion(NamedTuple):
    """Class ids [..., *space] as uint8, and their probabilities [..., *space, K] as float32."""

    grid: np.ndarray
    probabilities: np.ndarray


def _keep_known(grids: jax.Array, probabilities: jax.Array) -> jax.Array:
    certain = jax.nn.one_hot(grids, probabilities.shape[-1])
    return jnp.where(grids[..., None] == UNKNOWN, probabilities, certain)


def _predict(
    method: Method, denoise: bool, variables: Variables, grids: jax.Array, key: jax.Array | None
) -> jax.Array:
    if key is None or method.sample is None:
        probabilities = method.predict(variables, grids)
    else:
        probabilities = method.sample(variables, grids, key)
    return probabilities if denoise else _keep_known(grids, probabilities)


class Model:
    """Completes grids. Get one from `load`."""

    def __init__(self, spec: ModelSpec, variables: Variables) -> None:
        self.spec = spec
        self._method = method = spec.build()
        on_device = jax.device_put(variables)

        def bind(function: Callable[..., Any]) -> Callable[..., Any]:
            return functools.partial(batched(function, method.grids_at_once), on_device)

        def bind_optional(function: Callable[..., Any] | None) -> Callable[..., Any]:
            if function is None:
                return lambda grids: {}
            return bind(lambda variables, grids, key: function(variables, grids))

        self._predict = {
            denoise: bind(functools.partial(_predict, method, denoise)) for denoise in (False, True)
        }
        self._predict_parts = bind_optional(method.predict_parts)
        self._log_likelihoods = bind_optional(method.log_likelihoods)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, by id."""
        return self.spec.classes

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of the grids that the model was trained on."""
        return self.spec.shape

    def complete(
        self,
        grid: ArrayLike | PathLike,
        *,
        legend: str = "",
        denoise: bool = False,
        seed: int | None = None,
        as_blocks: bool = False,
    ) -> Completion:
        """Fills the unknown cells of one grid or a batch, of any size.

        Args:
            grid: Class ids with 255 for unknown, or a PNG, .npy or .npz file of them.
            legend: What other values mean, such as `0=1,1=0,3=unknown`.
            denoise: Let the model change known cells too.
            seed: Let the PixelCNNs draw each cell at random instead of taking the likeliest.
            as_blocks: Return a label map's block matrix instead of its own resolution.
        """
        if seed is not None and self._method.sample is None:
            raise InputError(
                f"seed: a {self.spec.method['name']} model cannot sample; leave it out"
            )
        if seed is not None and not 0 <= seed < 2**31:
            raise InputError(f"seed: {seed} is out of range; it must be from 0 to 2**31 - 1")
        grids, stacked = self._read(grid, legend, as_blocks)
        predict = functools.partial(self._predict[denoise], seed=seed)
        if self.spec.world != "labels":
            probabilities = predict_in_tiles(predict, grids, self.shape, len(self.classes))
        elif self._is_block_matrix(grids):
            probabilities = predict(grids)
        else:
            probabilities = blocks.spread_blocks(predict(self._blocks(grids)), grids.shape[1:])
            if not denoise:
                known = grids != UNKNOWN
                probabilities *= ~known[..., None]
                probabilities[known, grids[known]] = 1
        completed = probabilities.argmax(axis=-1).astype(np.uint8)
        rows = slice(None) if stacked else 0
        return Completion(completed[rows], probabilities[rows])

    def heat_maps(
        self, grid: ArrayLike | PathLike, classes: Sequence[str], **options: Any
    ) -> dict[str, np.ndarray]:
        """Each named class's probability [..., *space]. The options are those of `complete`."""
        labels = class_ids(classes, self.classes)
        probabilities = self.complete(grid, **options).probabilities
        return {self.classes[label]: probabilities[..., label].copy() for label in labels}

    def draw(
        self,
        grid: ArrayLike | PathLike,
        heat_maps: Sequence[str] = (),
        *,
        truth: np.ndarray | None = None,
        caption: str = "",
        legend: str = "",
        as_blocks: bool = False,
        **options: Any,
    ) -> Image.Image:
        """A picture of up to ten grids, their completions, and the named classes' heat maps."""
        labels = class_ids(heat_maps, self.classes)
        grids, _ = self._read(grid, legend, as_blocks)
        rows = pictures.example_rows(len(grids))
        completed, probabilities = self.complete(grids[rows], **options)
        answers = None if truth is None else np.reshape(truth, grids.shape)[rows]
        return pictures.completion_picture(
            grids[rows], probabilities, completed, answers, self.classes, labels, caption
        )

    def predict_parts(self, grids: np.ndarray) -> dict[str, np.ndarray]:
        """For block matrices [N, rows, columns], the PixelCNNs' joint and own probabilities."""
        return self._predict_parts(grids) if self._is_block_matrix(grids) else {}

    def log_likelihoods(self, grids: np.ndarray) -> dict[str, np.ndarray]:
        """log p of each block matrix [N], under the four PixelCNNs' mixture and under each."""
        return self._log_likelihoods(grids) if self._is_block_matrix(grids) else {}

    def _is_block_matrix(self, grids: np.ndarray) -> bool:
        return bool(np.less(grids.shape[1:], np.multiply(self.shape, 2)).all())

    def _blocks(self, grids: np.ndarray) -> np.ndarray:
        """Block matrices in which any known pixel counts, so that sparse labels are not lost."""
        return np.stack([blocks.block_map(grid, self.shape, last_resort=UNKNOWN) for grid in grids])

    def _read(
        self, grid: ArrayLike | PathLike, legend: str, as_blocks: bool
    ) -> tuple[np.ndarray, bool]:
        """The input as grids [N, *space], and whether it was a stack."""
        meaning, rank = self.spec.legend(legend, "legend="), len(self.shape)
        if isinstance(grid, str | Path):
            file = read_file(Path(grid), meaning, rank, INPUT_KEYS)
            grids, stacked = file.grids, file.stacked
        else:
            with about("the grid"):
                values = np.asarray(grid)
                grids, stacked = meaning.apply(as_batch(values, rank)), values.ndim > rank
        if as_blocks and self.spec.world != "labels":
            raise InputError("as_blocks: only label models work on blocks; leave it out")
        if as_blocks and not self._is_block_matrix(grids):
            grids = self._blocks(grids)
        return grids, stacked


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
