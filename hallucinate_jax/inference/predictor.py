"""The compiled networks of one trained model, or the mean of several, on their own grid size."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.inference.batching import batched
from hallucinate_jax.inference.storage import ModelSpec
from hallucinate_jax.methods.interface import Variables


class Predictor:
    """Calls a method's functions on NumPy grids [N, *space]."""

    def __init__(self, spec: ModelSpec, variables: Variables) -> None:
        self.spec, self._method = spec, spec.build()
        self._variables = jax.device_put(variables)
        self._compiled: dict[str, Callable[..., Any]] = {}

    def offers(self, function: str) -> bool:
        return getattr(self._method, function) is not None

    def call(self, function: str, grids: np.ndarray, seed: int | None = None) -> Any:
        if function not in self._compiled:
            self._compiled[function] = batched(
                getattr(self._method, function), self._variables, self._method.grids_at_once
            )
        return self._compiled[function](grids, seed)


def check_alike(members: Sequence[Predictor]) -> None:
    for field in ("classes", "shape", "cell_size", "works_on_blocks"):
        first, *others = (getattr(member.spec, field) for member in members)
        for other in others:
            if other != first:
                raise InputError(
                    f"an ensemble's models must agree in {field}: {first} is not {other}"
                )


def mean_prediction(
    members: Sequence[Predictor], seed: int | None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from grids to probabilities. With a seed, the members sample."""
    if seed is not None and not 0 <= seed < 2**31:
        raise InputError(f"seed: {seed} is out of range; it must be from 0 to 2**31 - 1")
    function = "predict" if seed is None else "sample"
    for member in members:
        if not member.offers(function):
            raise InputError(
                f"seed: a {member.spec.method['name']} model cannot sample; leave it out"
            )

    def predict(grids: np.ndarray) -> np.ndarray:
        total = functools.reduce(np.add, (each.call(function, grids, seed) for each in members))
        return total / np.float32(len(members)) if members[1:] else total

    return predict
