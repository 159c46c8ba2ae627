"""3-D training data, from users' files or, where none are given, from generated vehicles."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from hallucinate_jax.data.dataset import Dataset, held_out_count, read_observed
from hallucinate_jax.data.depth_camera import OCCUPIED, scan
from hallucinate_jax.data.morphing import morph
from hallucinate_jax.data.vehicles import generate_vehicle
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.grid_files import PRIOR_KEYS, read_stack
from hallucinate_jax.grids import UNKNOWN, Cases, Examples, format_shape
from hallucinate_jax.legends import Legend

_VALIDATION_CASES = 200
# Of shapes that are made up, so that large grids do not exhaust the memory.
_MOST_VOXELS = 2**29


def _affordable(count: int, space: Sequence[int]) -> int:
    return max(1, min(count, _MOST_VOXELS // math.prod(space)))


@dataclasses.dataclass(frozen=True)
class ShapeData:
    """The `data` section of a shape config; docs/configs.md describes the fields."""

    AXES = ("height", "length", "width")

    prior: str
    observed: str
    prior_legend: str
    observed_legend: str
    shape: tuple[int, ...]
    cell_size: float
    prior_count: int
    stretch: float
    turn: bool
    noisy: bool
    vehicles: int
    simulated_count: int

    def load(
        self, classes: Sequence[str], validation_share: float, rng: np.random.Generator
    ) -> Dataset:
        if len(classes) != 2:
            raise InputError(
                f"data.classes: shapes are free or occupied, not {len(classes)} classes"
            )
        observed = None
        if self.observed:
            observed = read_observed(
                self.observed, self.observed_legend, classes, 3, self.cell_size
            )
        if self.prior:
            shapes = self._read_shapes()
        else:
            space = self.shape if observed is None else observed.shape[1:]
            shapes = np.stack(
                [generate_vehicle(rng, space) for _ in range(_affordable(self.vehicles, space))]
            )
        if observed is not None and observed.shape[1:] != shapes.shape[1:]:
            raise InputError(
                f"{self.prior}: is {format_shape(shapes.shape[1:])}, but {self.observed} is "
                f"{format_shape(observed.shape[1:])}; shapes and scans must be of one size"
            )

        kept = len(shapes) - held_out_count(len(shapes), validation_share)
        shapes, held_out = np.split(shapes, [kept])
        prior = self._vary(shapes, max(kept, _affordable(self.prior_count, shapes.shape[1:])), rng)
        if observed is None:
            observed = scan(
                self._vary(shapes, _affordable(self.simulated_count, shapes.shape[1:]), rng),
                rng,
                self.noisy,
            )
        examples = Examples(prior, observed, scan(prior, rng, self.noisy))
        if not len(held_out):
            return Dataset(examples, {})
        truth = np.resize(
            held_out, (_affordable(_VALIDATION_CASES, held_out.shape[1:]), *held_out.shape[1:])
        )
        cases = Cases(scan(truth, rng, self.noisy), truth, synthetic=True)
        return Dataset(examples, {"validation": cases})

    def _read_shapes(self) -> np.ndarray:
        legend = Legend(2, self.prior_legend, "--config.data.prior_legend")
        shapes = read_stack(self.prior, legend, 3, PRIOR_KEYS)
        if shapes.max() == UNKNOWN:
            raise InputError(
                f"{self.prior}: has unknown voxels, and a prior must be complete; "
                f"if {UNKNOWN} is occupied, add {legend.option}=255=1"
            )
        if shapes.max() != OCCUPIED:
            raise InputError(f"{self.prior}: no voxel is occupied (1); check {legend.option}")
        return shapes

    def _vary(self, shapes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` shapes: the given ones, shuffled, and then variations of them."""
        shapes = rng.permutation(shapes)[:count]
        varied = np.resize(shapes, (count, *shapes.shape[1:]))
        if self.stretch:
            morph(shapes, varied[len(shapes) :], self.stretch, rng)
        if self.turn:
            for shape in varied[len(shapes) :]:
                shape[:] = shape[:, :: rng.choice([1, -1])].copy()
        return varied
