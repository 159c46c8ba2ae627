"""A trained model: NumPy in, NumPy out."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from hallucinate_jax import blocks
from hallucinate_jax.errors import InputError
from hallucinate_jax.evaluation import pictures
from hallucinate_jax.formats import ros
from hallucinate_jax.formats.buckets import PathLike
from hallucinate_jax.grids import UNKNOWN
from hallucinate_jax.inference import bands, request
from hallucinate_jax.inference.completion import Completion, decide, keep_walls_closed, near_known
from hallucinate_jax.inference.predictor import Predictor, check_alike, mean_prediction
from hallucinate_jax.inference.request import Source
from hallucinate_jax.inference.storage import model_file, read_model
from hallucinate_jax.inference.tiles import predict_in_tiles
from hallucinate_jax.label_sets import class_ids


class Model:
    """Completes grids. Get one from `load`."""

    def __init__(self, *members: Predictor) -> None:
        check_alike(members)
        self._members, self.spec = members, members[0].spec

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
        grid: Source,
        *,
        legend: str = "",
        cell_size: float | None = None,
        as_blocks: bool = False,
        fill: Source | None = None,
        reach: float | None = None,
        confidence: float = 0.0,
        denoise: bool = False,
        seed: int | None = None,
        probabilities: bool = True,
    ) -> Completion:
        """Fills the unknown cells of one grid or a batch, of any size.

        Args:
            grid: Class ids with 255 for unknown, or a file of them, or a ROS map's YAML.
            legend: What other values mean, such as `0=1,1=0,3=unknown`.
            cell_size: The grid's, in metres, where it is not the model's. A ROS map has its own.
            as_blocks: Return a label map's block matrix instead of its own resolution.
            fill: A mask of the grid's size. Only cells where it is set may change.
            reach: Cells more than so many metres from a known one stay unknown. It is 1 for a
                ROS map, and otherwise without limit.
            confidence: A cell stays as it was unless its likeliest class has this probability.
            denoise: Let the model change known cells too.
            seed: Let the PixelCNNs draw each cell at random instead of taking the likeliest.
            probabilities: False leaves them out, which saves 4 bytes for each cell and class.
        """
        if not 0 <= confidence <= 1:
            raise InputError(f"confidence: {confidence} is out of range; it must be from 0 to 1")
        predict = mean_prediction(self._members, seed)
        given = request.read(self.spec, grid, legend, cell_size, as_blocks)
        grids, classes = given.grids, len(self.classes)
        may_change = np.full(grids.shape, True) if denoise else grids == UNKNOWN
        if fill is not None:
            may_change &= request.read_mask(fill, grids.shape)
        if (cells := given.reach_in_cells(reach)) < math.inf:
            may_change &= near_known(grids, cells)

        result = Completion(
            np.empty_like(grids),
            np.empty((*grids.shape, classes if probabilities else 0), np.float32),
            np.empty_like(may_change),
            self.spec.labels,
            len(self.shape),
        )
        largest = max(grids[0].size * max(1, given.zoom) ** len(self.shape), math.prod(self.shape))
        at_once = max(1, int(bands.VALUES_PER_BAND / largest / classes))
        for start in range(0, len(grids), at_once):
            rows = slice(start, start + at_once)
            predicted = self._predict(predict, given._replace(grids=grids[rows]))
            decide(grids[rows], predicted, may_change[rows], confidence, result.rows(rows))
        if given.is_ros and cells < math.inf:
            keep_walls_closed(grids, result, cells)
        return result if given.stacked else result.rows(0)

    def _predict(
        self, predict: Callable[[np.ndarray], np.ndarray], given: request.Request
    ) -> Iterator[bands.Band]:
        """Probabilities at the grids' own resolution."""
        if self.spec.works_on_blocks:
            seen = request.as_block_matrices(self.spec, given.grids)
            predicted: Any = [bands.Band(0, predict(seen))]
        else:
            # A wall thinner than the model's cells must not vanish.
            seen = blocks.rescale(given.grids, given.zoom, ros.OCCUPIED if given.is_ros else None)
            predicted = predict_in_tiles(predict, seen, self.shape, len(self.classes))
        return bands.resize(predicted, seen.shape[1:], given.grids.shape[1:])

    def heat_maps(
        self, grid: Source, classes: Sequence[str], **options: Any
    ) -> dict[str, np.ndarray]:
        """Each named class's probability [..., *space]. The options are those of `complete`."""
        labels = class_ids(classes, self.classes)
        probabilities = self.complete(grid, **options).probabilities
        return {self.classes[label]: probabilities[..., label].copy() for label in labels}

    def draw(
        self,
        grid: Source,
        heat_maps: Sequence[str] = (),
        *,
        truth: ArrayLike | None = None,
        caption: str = "",
        legend: str = "",
        cell_size: float | None = None,
        as_blocks: bool = False,
        **options: Any,
    ) -> Image.Image:
        """A picture of up to ten grids, their completions, and the named classes' heat maps."""
        labels = class_ids(heat_maps, self.classes)
        given = request.read(self.spec, grid, legend, cell_size, as_blocks)
        rows = pictures.example_rows(len(given.grids))
        if options.get("fill") is not None:
            options["fill"] = request.read_mask(options["fill"], given.grids.shape)[rows]
        result = self.complete(given._replace(grids=given.grids[rows], stacked=True), **options)
        answers = None if truth is None else np.reshape(truth, given.grids.shape)[rows]
        shown = pictures.Shown(given.grids[rows], result.probabilities, result.grid, answers)
        return pictures.completion_picture(shown, self.spec.labels, labels, caption)

    def predict_parts(self, grids: np.ndarray) -> dict[str, np.ndarray]:
        """For block matrices [N, rows, columns], the PixelCNNs' joint and own probabilities."""
        return self._of_lone_member("predict_parts", grids)

    def log_likelihoods(self, grids: np.ndarray) -> dict[str, np.ndarray]:
        """log p of each block matrix [N], under the four PixelCNNs' mixture and under each."""
        return self._of_lone_member("log_likelihoods", grids)

    def _of_lone_member(self, function: str, grids: np.ndarray) -> dict[str, np.ndarray]:
        member, *others = self._members
        if others or not member.offers(function) or not request.is_block_matrix(self.spec, grids):
            return {}
        return member.call(function, grids)


def load(source: PathLike, *others: PathLike) -> Model:
    """Loads a workdir, an exported file or a bundled model by name. Several make an ensemble."""
    return Model(*(Predictor(*read_model(model_file(each))) for each in (source, *others)))
