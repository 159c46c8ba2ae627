"""Sweeps: many runs, each in a workdir of its own, and the tables that sum them up."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from hallucinate_jax.config import call_config_file, load_config
from hallucinate_jax.data.worlds import load_data
from hallucinate_jax.errors import InputError, about
from hallucinate_jax.evaluation.charts import curves_chart
from hallucinate_jax.evaluation.reports import REPORT_FILE, Section
from hallucinate_jax.evaluation.summary import Run, Summary, summarise
from hallucinate_jax.formats.paths import reading
from hallucinate_jax.grids import Examples
from hallucinate_jax.training import loop, record
from hallucinate_jax.training.events import read_curves
from hallucinate_jax.training.experiment import (
    METRICS_FILE,
    check,
    model_spec,
    report,
    train_and_evaluate,
)


class Trial(NamedTuple):
    """One run. Trials of the same name differ in their seed alone, and share a table row."""

    name: str
    config: ConfigDict

    @property
    def folder(self) -> str:
        return re.sub(r"[^\w=+-]+", "_", self.name) + f"/seed{self.config.seed}"


class Result(NamedTuple):
    """The summary of the finished trials, how many are not, and why any failed."""

    summary: Summary
    unfinished: int
    failures: dict[str, str]


def load_trials(
    name: str, overrides: Mapping[str, str], seed_count: int | None = None
) -> list[Trial]:
    """The trials of a sweep file, seed by seed, with `overrides` set in every one."""
    sweep = call_config_file(name, "get_sweep", "configs/sweeps")
    seeds = [overrides["seed"]] if "seed" in overrides else sweep["seeds"]
    seeds = seeds if seed_count is None else range(seed_count)
    trials = []
    for seed in seeds:
        for row, (config, fields) in sweep["trials"].items():
            with about(f"trial {row!r}"):
                texts = {field: str(value) for field, value in {**fields, "seed": seed}.items()}
                trials.append(Trial(row, load_config(config, {**texts, **overrides})))
                check(trials[-1].config)
    if len({trial.folder for trial in trials}) < len(trials):
        raise InputError(f"{name}: two trials would share a folder; name them more differently")
    return trials


def run_sweep(trials: list[Trial], workdir: Path, share: tuple[int, int] = (1, 1)) -> Result:
    """Runs share `k` of `n` of the unfinished trials, then sums up all that are finished."""
    failures = {}
    for trial in trials[share[0] - 1 :: share[1]]:
        folder = workdir / trial.folder
        if _is_finished(trial, folder):
            continue
        tqdm.write(f"Trial {trial.folder}")
        try:
            train_and_evaluate(trial.config, folder)
        # Whatever ends one trial, such as running out of memory, must not end the others.
        except Exception as error:
            known = isinstance(error, InputError | OSError)
            failures[trial.folder] = str(error) if known else repr(error)
            tqdm.write(f"Trial {trial.folder} failed: {failures[trial.folder]}")
        jax.clear_caches()

    finished = [trial for trial in trials if _is_finished(trial, workdir / trial.folder)]
    runs = [_read_run(trial, workdir / trial.folder) for trial in finished]
    summary = summarise(runs)
    firsts = {trial.name: workdir / trial.folder for trial in reversed(finished)}
    if runs:
        summary.save(
            workdir, workdir.name, _run_sections({run.name: firsts[run.name] for run in runs})
        )
    return Result(summary, len(trials) - len(runs), failures)


def _run_sections(folders: Mapping[str, Path]) -> list[Section]:
    """The learning curves and the whole report of each trial's first seed."""
    curves = {name: read_curves(folder).get("loss", {}) for name, folder in folders.items()}
    pages = {
        name: report(folder) for name, folder in folders.items() if (folder / REPORT_FILE).exists()
    }
    caption = "The first seed of each. Different losses are not comparable."
    return [
        Section("Learning curves", figures={caption: curves_chart(curves)}),
        Section("Each trial's first seed", pages=pages),
    ]


def dry_run(trials: list[Trial]) -> None:
    """Loads each kind of trial's data and traces its steps. Nothing is trained or written."""
    loaded: tuple[Any, Any] = None, None
    for trial in tqdm({trial.name: trial for trial in trials}.values(), "tracing", unit="trial"):
        with about(f"trial {trial.name!r}"):
            settings = trial.config.data.to_dict()
            if settings != loaded[0]:
                loaded = settings, load_data(settings, trial.config.seed)
            spec = model_spec(trial.config, loaded[1])
            prior, observed, scans = loaded[1].examples
            few = Examples(
                np.asarray(prior[:64]), observed[:64], None if scans is None else scans[:64]
            )
            method = spec.build()
            for steps, arguments in loop.stage_programs(
                method, method.tables(few), check(trial.config), spec.shape
            ):
                steps.trace(*arguments)


def _is_finished(trial: Trial, folder: Path) -> bool:
    return (folder / METRICS_FILE).exists() and record.has_config(folder, trial.config.to_dict())


def _read_run(trial: Trial, folder: Path) -> Run:
    with reading(folder / METRICS_FILE):
        sets = json.loads((folder / METRICS_FILE).read_bytes())
    return Run(trial.name, trial.config.train.steps, record.training_seconds(folder), sets)
