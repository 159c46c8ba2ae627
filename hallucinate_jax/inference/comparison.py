"""Scoring a model or another tool's predictions beside the fills that need no training."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.evaluation.metrics import (
    Scores,
    calibration_error,
    hidden_bits,
    score,
    top_k_scores,
)
from hallucinate_jax.evaluation.tables import format_table
from hallucinate_jax.formats.arrays import array_names
from hallucinate_jax.formats.buckets import PathLike, as_path, fetched
from hallucinate_jax.formats.cases import read_tests
from hallucinate_jax.formats.grid_files import SUFFIXES, read_stack
from hallucinate_jax.formats.paths import write_json
from hallucinate_jax.grids import UNKNOWN, Cases, fill_unknown, format_shape
from hallucinate_jax.inference import storage
from hallucinate_jax.inference.model import Model, load
from hallucinate_jax.legends import Legend
from hallucinate_jax.methods import classical
from hallucinate_jax.methods.interface import WHOLE


class Comparison(NamedTuple):
    """The scores of each way of filling one set of cases."""

    cases: int
    synthetic: bool
    scores: dict[str, Scores]

    def title(self, name: str) -> str:
        return f"{name}: {self.cases} {'synthetic cases' if self.synthetic else 'cases'}"


class Comparisons(dict[str, Comparison]):
    """By the name of each set of cases. They print as tables."""

    def __repr__(self) -> str:
        tables = (format_table(each.title(name), each.scores) for name, each in self.items())
        return "\n\n".join(tables)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _score_grids(grids: np.ndarray, cases: Cases, classes: int) -> Scores:
    """The scores of a fill that ranks no other class than its own."""
    scores = score(grids, cases, classes)
    if classes > 2 and cases.hidden.any():
        scores["top1"] = float((grids == cases.truth)[cases.hidden].mean())
    return scores


def compare(
    rows: Mapping[str, Scores], cases: Cases, classes: int, retrieval: storage.Retrieval | None
) -> Comparison:
    """Adds to `rows` the nearest-cell fill and, given priors, their mean and retrieval."""
    scores = {
        **rows,
        classical.NEAREST_CELL: score(classical.nearest_cell(cases.observed), cases, classes),
    }
    if classes > 2:
        scores[classical.NEAREST_CELL] |= top_k_scores(
            classical.class_nearness(cases, classes), cases
        )
    if retrieval and retrieval.prior.shape[1:] == cases.observed.shape[1:]:
        mean = classical.mean_of_prior(cases.observed, retrieval.prior)
        scores[classical.MEAN_OF_PRIOR] = _score_grids(mean, cases, classes)
        scores[classical.RETRIEVAL] = _score_grids(
            classical.retrieval(cases.observed, *retrieval), cases, classes
        )
    return Comparison(len(cases.truth), cases.synthetic, scores)


def predict_cases(model: Model, cases: Cases) -> dict[str, np.ndarray]:
    """The raw probabilities of the whole model, and of each of its parts alone."""
    parts = model.predict_parts(cases.observed)
    return parts or {WHOLE: model.complete(cases.observed, denoise=True).probabilities}


def score_model(
    model: Model, cases: Cases, parts: Mapping[str, np.ndarray], denoise: bool = False
) -> dict[str, Scores]:
    """The scores of what `predict_cases` gave."""
    classes = len(model.classes)
    rows = {}
    # JAX sorts the names, and the whole model goes first.
    for name in sorted(parts, key=WHOLE.__ne__):
        grids, hidden = parts[name].argmax(axis=-1), parts[name][cases.hidden]
        rows[name] = score(
            grids if denoise else fill_unknown(cases.observed, grids), cases, classes
        )
        if classes > 2:
            rows[name] |= top_k_scores(hidden, cases)
        else:
            raw = score(grids, cases, classes)
            rows[name] |= {f"raw_{key}": raw[key] for key in raw if "unobserved" not in key}
        rows[name]["hidden_bits"] = hidden_bits(hidden, cases)
        rows[name]["calibration_error"] = calibration_error(hidden, cases)
    cells = max(1, int((cases.truth != UNKNOWN).sum()))
    for name, likelihoods in model.log_likelihoods(cases.truth).items():
        rows[name]["bits_per_cell"] = -float(likelihoods.sum()) / cells / math.log(2)
    return rows


def evaluate(
    source: PathLike,
    test: str,
    *,
    legend: str = "",
    denoise: bool = False,
    beside: Path | None = None,
    ensemble: Sequence[Path] = (),
) -> Comparisons:
    """Scores a model, or files of predicted grids, on each test file.

    The model of the workdir `beside` joins predictions in their table, with its retrieval.
    """
    predicted, workdir = (None, source) if _is_model(source) else (source, beside)
    if ensemble and not workdir:
        raise InputError("--ensemble: adds models to MODEL or to --beside; name one of those")
    model = load(workdir, *ensemble) if workdir else None
    retrieval = storage.find_retrieval(storage.model_file(workdir)) if workdir else None
    if model:
        classes = len(model.classes)
        tests = read_tests(test, classes, len(model.shape))
    else:
        tests = read_tests(test, UNKNOWN)
        truths = (cases.truth[cases.truth != UNKNOWN] for cases in tests.values())
        classes = 1 + max(int(truth.max(initial=1)) for truth in truths)
    if predicted and len(tests) > 1:
        raise InputError(f"{test}: names {len(tests)} files; predictions are scored on one")

    comparisons = Comparisons()
    for name, cases in tests.items():
        rows = {}
        if predicted:
            allowed = classes if model or classes == 2 else UNKNOWN
            grids = _read_predictions(predicted, Legend(allowed, legend, "--legend"), cases)
            grids = grids if denoise else fill_unknown(cases.observed, grids)
            rows["predictions"] = _score_grids(grids, cases, classes)
        if model:
            rows |= score_model(model, cases, predict_cases(model, cases), denoise)
        comparisons[name] = compare(rows, cases, classes, retrieval)
    return comparisons


def _is_model(source: PathLike) -> bool:
    path = as_path(source)
    if path.is_file():
        return path.suffix.lower() not in SUFFIXES or "header" in array_names(fetched(path))
    is_workdir = any((path / name).exists() for name in (storage.MODEL_FILE, "checkpoints"))
    return is_workdir or str(source) in storage.BUNDLED


def _read_predictions(source: PathLike, legend: Legend, cases: Cases) -> np.ndarray:
    grids = read_stack(source, legend, cases.truth.ndim - 1, ("prediction", "grids"))
    if grids.shape != cases.truth.shape:
        raise InputError(
            f"{source}: the predictions are {format_shape(grids.shape)} but the test cases are "
            f"{format_shape(cases.truth.shape)}; give one prediction for each case, in order"
        )
    return grids


def save_comparisons(path: Path, comparisons: Mapping[str, Comparison]) -> None:
    write_json(path, {name: each._asdict() for name, each in comparisons.items()})
