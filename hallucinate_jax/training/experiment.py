"""A whole run: load the data, train or resume, score, and leave the results in a workdir."""

import hashlib
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from tensorboardX import SummaryWriter
from tqdm.auto import tqdm

from hallucinate_jax.config import check_config
from hallucinate_jax.data.worlds import load_data
from hallucinate_jax.errors import InputError
from hallucinate_jax.evaluation.pictures import save_picture
from hallucinate_jax.formats.paths import PathLike
from hallucinate_jax.grids import Cases, Examples, format_shape
from hallucinate_jax.inference import storage
from hallucinate_jax.inference.comparison import Comparison, compare, save_comparisons, score_model
from hallucinate_jax.inference.model import Model, load
from hallucinate_jax.methods.catalogue import build_method
from hallucinate_jax.methods.interface import WHOLE
from hallucinate_jax.training import checkpoints, loop, record
from hallucinate_jax.training.recipe import Recipe
from hallucinate_jax.training.step import TrainState

METRICS_FILE = "metrics.json"


def check(config: ConfigDict) -> Recipe:
    """Raises an InputError for bad settings. This is quick, since it reads no data."""
    settings = config.to_dict()
    check_config(settings)
    build_method(settings["method"], settings["network"], classes=2)
    return Recipe(**settings["train"])


def train_and_evaluate(config: ConfigDict, workdir: PathLike) -> dict[str, Comparison]:
    """Trains, or resumes the run in `workdir`, and returns the scores of each set of cases."""
    settings = config.to_dict()
    folder = Path(workdir).expanduser()
    recipe = check(config)
    record.check_unused(folder)

    examples, cases, labels, cell_size = load_data(settings["data"], config.seed)
    spec = storage.ModelSpec.from_config(settings, labels, examples.prior.shape[1:], cell_size)
    tqdm.write(
        f"Training on {len(spec.shape)}-D grids of {format_shape(spec.shape)} in "
        f"{len(spec.classes)} classes: {len(examples.prior):,} complete, "
        f"{len(examples.observed):,} partial."
    )
    if done := checkpoints.latest_step(folder):
        record.check_resumable(folder, settings, examples, done)
    # Scores on disk always belong to the config and weights beside them.
    (folder / METRICS_FILE).unlink(missing_ok=True)
    record.write_record(folder, settings, examples)
    retrieval = None
    if "retrieval" in config:
        priors = _distinct(examples.prior[: config.retrieval.priors])
        retrieval = storage.Retrieval(priors, config.retrieval.matches)
        storage.save_retrieval(folder / storage.RETRIEVAL_FILE, retrieval)

    with SummaryWriter(str(folder / "tensorboard"), purge_step=done + 1) as writer:
        try:
            _train(spec, examples, recipe, config.seed, folder, writer)
        except loop.Diverged as error:
            if good := checkpoints.latest_step(folder):
                raise InputError(
                    f"{error}. {folder} keeps the checkpoint and model of step {good}; "
                    "try other settings in a new --workdir"
                ) from None
            raise
        return _evaluate(load(folder), cases, retrieval, folder, writer, recipe.steps)


def _distinct(grids: np.ndarray) -> np.ndarray:
    """Without repeats, which would all be retrieved together."""
    rows = {hashlib.sha1(grid.data).digest(): row for row, grid in enumerate(grids)}
    return grids if len(rows) == len(grids) else grids[list(rows.values())]


def _train(
    spec: storage.ModelSpec,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    folder: Path,
    writer: SummaryWriter,
) -> None:
    """Brings the checkpoints and the model file of `folder` to the recipe's last step."""
    method = spec.build()
    done = checkpoints.latest_step(folder)

    def save_model(state: TrainState) -> None:
        needed = {
            name: net for name, net in state.variables.items() if name not in method.training_only
        }
        storage.save_model(folder / storage.MODEL_FILE, spec, needed)

    with checkpoints.open_checkpoints(folder) as manager:
        first = loop.start(method, recipe, seed, spec.shape, abstract=bool(done))
        if done:
            first = checkpoints.restore(manager, first)
            tqdm.write(f"Resuming {folder} at step {done} of {recipe.steps}.")
            save_model(first)
        if done == recipe.steps:
            return
        progress = loop.train(method, method.tables(examples), recipe, seed, first)
        seconds = record.training_seconds(folder) if done else 0.0
        with tqdm(
            desc="training", total=recipe.steps, initial=done, unit="step", mininterval=1
        ) as bar:
            for step, state, logs, took in progress:
                seconds += took
                bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
                bar.update(step - bar.n)
                for name, value in logs.items():
                    writer.add_scalar(f"train/{name}", value, step)
                if step % recipe.checkpoint_every == 0 or step == recipe.steps:
                    checkpoints.save(manager, step, state)
                    save_model(state)
                    record.write_seconds(folder, seconds)


def _evaluate(
    model: Model,
    sets: dict[str, Cases],
    retrieval: storage.Retrieval | None,
    folder: Path,
    writer: SummaryWriter,
    step: int,
) -> dict[str, Comparison]:
    """Scores each set of cases, and records the scores and a picture."""
    comparisons = {}
    for name, cases in tqdm(sets.items(), desc="scoring", unit="set", leave=False):
        rows = score_model(model, cases)
        comparisons[name] = compare(rows, cases, len(model.classes), retrieval)
        group = f"{name}_synthetic" if cases.synthetic else name
        for metric, value in rows[WHOLE].items():
            if value is not None:
                writer.add_scalar(f"{group}/{metric}", value, step)
    save_comparisons(folder / METRICS_FILE, comparisons)
    if sets:
        name, cases = max(sets.items(), key=lambda item: item[1].hidden.mean())
        caption = f"{name} cases, evenly spaced" + (" (synthetic)" if cases.synthetic else "")
        picture = model.draw(cases.observed, truth=cases.truth, caption=caption)
        save_picture(picture, folder / "examples.png")
        writer.add_image("examples", np.asarray(picture), step, dataformats="HWC")
    return comparisons
