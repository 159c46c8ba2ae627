"""Scoring a model or another tool's predictions beside the fills that need no training."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.evaluation.metrics import Scores, score
from hallucinate_jax.evaluation.tables import format_table
from hallucinate_jax.formats.grid_files import array_names, read_cases, read_stack
from hallucinate_jax.formats.paths import write_json
from hallucinate_jax.grids import UNKNOWN, Cases, Legend, fill_unknown, format_shape
from hallucinate_jax.inference import storage
from hallucinate_jax.inference.model import Model, load
from hallucinate_jax.methods import classical


class Comparison(NamedTuple):
    """The scores of each way of filling one set of cases."""

    cases: int
    synthetic: bool
    scores: dict[str, Scores]

    def table(self, name: str) -> str:
        kind = "synthetic cases" if self.synthetic else "cases"
        return format_table(f"{name}: {self.cases} {kind}, scores in %", self.scores)


def compare(
    predictions: Mapping[str, np.ndarray],
    cases: Cases,
    classes: int,
    retrieval: storage.Retrieval | None,
) -> Comparison:
    """Scores named predictions, then the nearest-cell fill and, given its priors, retrieval."""
    fills = {**predictions, "nearest cell": classical.nearest_cell(cases.observed)}
    if retrieval and retrieval.prior.shape[1:] == cases.observed.shape[1:]:
        fills["retrieval"] = classical.retrieval(cases.observed, *retrieval)
    scores = {name: score(grids, cases, classes) for name, grids in fills.items()}
    return Comparison(len(cases.truth), cases.synthetic, scores)


def compare_model(
    model: Model, cases: Cases, retrieval: storage.Retrieval | None, denoise: bool = False
) -> Comparison:
    completed = model.complete(cases.observed, denoise=denoise).grid
    return compare({"model": completed}, cases, len(model.classes), retrieval)


def evaluate(
    source: Path, test: str, *, legend: str = "", denoise: bool = False, beside: Path | None = None
) -> Comparison:
    """Scores a model, or files of predicted grids, on the test cases.

    The model of the workdir `beside` joins predictions in their table, with its retrieval.
    """
    predicted, beside = (None, source) if _is_model(source) else (source, beside)
    model = load(beside) if beside else None
    classes, rank = (len(model.classes), len(model.shape)) if model else (UNKNOWN, 2)
    cases = read_cases(test, classes, rank)
    if not model:
        classes = max(2, *(int(grids[grids != UNKNOWN].max(initial=0)) + 1 for grids in cases[:2]))

    rows = {}
    if predicted:
        grids = _read_predictions(predicted, Legend(classes, legend, "--legend"), cases)
        rows["predictions"] = grids if denoise else fill_unknown(cases.observed, grids)
    retrieval = None
    if model and beside:
        rows["model"] = model.complete(cases.observed, denoise=denoise).grid
        priors = (beside if beside.is_dir() else beside.parent) / storage.RETRIEVAL_FILE
        retrieval = storage.read_retrieval(priors) if priors.exists() else None
    return compare(rows, cases, classes, retrieval)


def _is_model(source: Path) -> bool:
    if source.is_dir():
        return any((source / name).exists() for name in (storage.MODEL_FILE, "checkpoints"))
    return source.is_file() and "header" in array_names(source)


def _read_predictions(source: Path, legend: Legend, cases: Cases) -> np.ndarray:
    grids = read_stack(source, legend, cases.truth.ndim - 1, ("prediction", "grids"))
    if grids.shape != cases.truth.shape:
        raise InputError(
            f"{source}: the predictions are {format_shape(grids.shape)} but the test cases are "
            f"{format_shape(cases.truth.shape)}; give one prediction for each case, in order"
        )
    return grids


def save_comparisons(path: Path, comparisons: Mapping[str, Comparison]) -> None:
    write_json(path, {name: each._asdict() for name, each in comparisons.items()})
