"""A whole run: load the data, train or resume, score, and leave the results in a workdir."""

import contextlib
import hashlib
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from hallucinate_jax.config import check_config
from hallucinate_jax.data.worlds import Data, load_data
from hallucinate_jax.errors import InputError
from hallucinate_jax.evaluation import pictures, reports
from hallucinate_jax.evaluation.charts import curves_chart
from hallucinate_jax.evaluation.pages import Page
from hallucinate_jax.evaluation.tables import table_cells
from hallucinate_jax.formats.buckets import PathLike, as_path
from hallucinate_jax.formats.paths import reading
from hallucinate_jax.grids import Cases, format_shape
from hallucinate_jax.inference import storage
from hallucinate_jax.inference.comparison import (
    Comparisons,
    compare,
    predict_cases,
    save_comparisons,
    score_model,
)
from hallucinate_jax.inference.model import load
from hallucinate_jax.methods.catalogue import build_method
from hallucinate_jax.methods.interface import WHOLE
from hallucinate_jax.training import hosts, record
from hallucinate_jax.training.events import Events, read_curves
from hallucinate_jax.training.fitting import fit
from hallucinate_jax.training.lock import locked
from hallucinate_jax.training.mesh import data_parallel
from hallucinate_jax.training.recipe import Recipe

METRICS_FILE = "metrics.json"


def check(config: ConfigDict) -> Recipe:
    """Raises an InputError for bad settings. This is quick, since it reads no data."""
    settings = config.to_dict()
    check_config(settings)
    build_method(settings["method"], settings["network"], classes=2)
    data_parallel(config.train.batch_size)
    return Recipe(**settings["train"])


def model_spec(config: ConfigDict, data: Data) -> storage.ModelSpec:
    shape = data.examples.prior.shape[1:]
    return storage.ModelSpec.from_config(config.to_dict(), data.labels, shape, data.cell_size)


def train_and_evaluate(config: ConfigDict, workdir: PathLike) -> Comparisons:
    """Trains, or resumes the run in `workdir`, and returns the scores of each set of cases.

    Of several processes, only the first scores; the others return nothing.
    """
    recipe, folder = check(config), as_path(workdir)
    hosts.on_first(lambda: record.check_unused(folder))
    data = hosts.together(lambda: load_data(config.data.to_dict(), config.seed))
    spec = model_spec(config, data)
    own = np.array(record.glance(config.to_dict(), data.examples), np.uint32)
    if hosts.on_any(bool(hosts.from_first(own) != own)):
        raise InputError("the processes of this run differ in config or data; give all the same")

    with contextlib.ExitStack() as held:
        check_lock = hosts.on_first(lambda: held.enter_context(locked(folder))) or (lambda: None)
        retrieval = hosts.on_first(lambda: _begin(config, data, folder))
        fit(spec, data.examples, recipe, config.seed, folder, check_lock)
        scores = hosts.on_first(lambda: _evaluate(data.cases, retrieval, folder, recipe.steps))
        return scores or Comparisons()


def _begin(config: ConfigDict, data: Data, folder: Path) -> storage.Retrieval | None:
    prior, observed, _ = data.examples
    record.check_and_write(folder, config.to_dict(), data.examples)
    # Scores on disk always belong to the config and weights beside them.
    for name in METRICS_FILE, reports.REPORT_FILE:
        (folder / name).unlink(missing_ok=True)
    tqdm.write(
        f"Training on {len(prior.shape) - 1}-D grids of {format_shape(prior.shape[1:])} in "
        f"{len(data.labels.names)} classes: {len(prior):,} complete, {len(observed):,} partial."
    )
    if "retrieval" not in config:
        return None
    priors = _distinct(np.asarray(prior[: config.retrieval.priors]))
    retrieval = storage.Retrieval(priors, config.retrieval.matches)
    storage.save_retrieval(folder / storage.RETRIEVAL_FILE, retrieval)
    return retrieval


def _distinct(grids: np.ndarray) -> np.ndarray:
    """Without repeats, which would all be retrieved together."""
    rows = {hashlib.sha1(grid.data).digest(): row for row, grid in enumerate(grids)}
    return grids if len(rows) == len(grids) else grids[list(rows.values())]


def _evaluate(
    sets: dict[str, Cases], retrieval: storage.Retrieval | None, folder: Path, step: int
) -> Comparisons:
    """Scores each set of cases, and records the scores, a picture of the hardest and the report."""
    model, events, comparisons, sections = load(folder), Events(folder), Comparisons(), []
    hardest = max(sets, key=lambda name: sets[name].hidden.mean(), default=None)
    for name, cases in tqdm(
        sets.items(), desc="scoring", unit="set", leave=False, disable=not sets
    ):
        parts = predict_cases(model, cases)
        rows = score_model(model, cases, parts)
        comparisons[name] = compare(rows, cases, len(model.classes), retrieval)
        events.add(step, f"{name}_synthetic" if cases.synthetic else name, rows[WHOLE])
        table, units = table_cells(comparisons[name].scores)
        figures = reports.case_figures(cases, parts[WHOLE], model.spec.labels)
        sections.append(
            reports.Section(
                comparisons[name].title(name), f"Known cells are kept; {units}.", table, figures
            )
        )
        if name == hardest:
            shown = reports.shown_cases(
                cases, parts[WHOLE], pictures.example_rows(len(cases.truth))
            )
            caption = f"{name} cases, evenly spaced" + " (synthetic)" * cases.synthetic
            picture = pictures.completion_picture(shown, model.spec.labels, caption=caption)
            pictures.save_picture(picture, folder / "examples.png")
            events.add(step, name, {"examples": picture})
    events.write(step, ".scores")

    if curves := read_curves(folder):
        figures = {"The loss, and its terms before weighting": curves_chart(curves)}
        sections.append(reports.Section("Learning curves", figures=figures))
    summary = (
        f"Method {model.spec.method['name']}, on grids of {format_shape(model.shape)} in "
        f"{len(model.classes)} classes. Its {step:,} steps took "
        f"{record.training_seconds(folder):.0f} s."
    )
    reports.report_page(folder.name, summary, sections).save(folder / reports.REPORT_FILE)
    save_comparisons(folder / METRICS_FILE, comparisons)
    return comparisons


def report(workdir: PathLike) -> Page:
    """The report of a finished run or a sweep, to show in a notebook."""
    path = as_path(workdir) / reports.REPORT_FILE
    with reading(path):
        return Page(path.read_bytes().decode())
