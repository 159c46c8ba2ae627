"""Bringing a workdir's checkpoints and model to the last step, from wherever they stand."""

import signal
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from tqdm.auto import tqdm

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import Examples
from hallucinate_jax.inference import storage
from hallucinate_jax.methods.interface import Method
from hallucinate_jax.training import checkpoints, hosts, loop, record
from hallucinate_jax.training.events import Events
from hallucinate_jax.training.mesh import data_parallel, to_host
from hallucinate_jax.training.recipe import Recipe
from hallucinate_jax.training.step import TrainState
from hallucinate_jax.training.stopping import Stopped, deferred_signals


def _save_model(folder: Path, spec: storage.ModelSpec, method: Method, state: TrainState) -> None:
    needed = {
        name: net for name, net in state.variables.items() if name not in method.training_only
    }
    storage.save_model(folder / storage.MODEL_FILE, spec, needed)


def _first_state(
    spec: storage.ModelSpec, method: Method, recipe: Recipe, seed: int, folder: Path
) -> TrainState:
    """The newest sound checkpoint, on every device, or else a fresh state."""
    if not hosts.on_any(hosts.is_first() and bool(checkpoints.steps(folder))):
        return loop.start(method, recipe, seed, spec.shape)
    shapes = loop.start(method, recipe, seed, spec.shape, abstract=True)
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    def restore() -> TrainState | None:
        if state := checkpoints.restore(folder, blank):
            tqdm.write(f"Resuming {folder} at step {state.step} of {recipe.steps}.")
            _save_model(folder, spec, method, state)
        return state

    state = hosts.from_first(jax.tree.map(np.asarray, hosts.on_first(restore) or blank))
    if not state.step:
        return loop.start(method, recipe, seed, spec.shape)
    replicated = data_parallel(recipe.batch_size).replicated
    return jax.tree.map(
        lambda leaf: jax.make_array_from_callback(leaf.shape, replicated, leaf.__getitem__), state
    )


def fit(
    spec: storage.ModelSpec,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    folder: Path,
    check_lock: Callable[[], None],
) -> None:
    method = spec.build()
    first = _first_state(spec, method, recipe, seed, folder)
    saved = int(first.step)
    if saved == recipe.steps:
        return
    seconds = hosts.on_first(lambda: record.training_seconds(folder) if saved else 0.0) or 0.0
    tables, events = method.tables(examples), Events(folder)

    def save() -> None:
        nonlocal saved
        check_lock()
        on_host = to_host(state)
        checkpoints.save(folder, on_host)
        saved = step
        _save_model(folder, spec, method, on_host)
        events.write(step)
        record.write_seconds(folder, seconds)

    def what_is_kept() -> str:
        return f". {folder} keeps the checkpoint of step {saved}" if saved else ""

    bar = tqdm(
        desc="training",
        total=recipe.steps,
        initial=saved,
        unit="step",
        mininterval=1,
        disable=not hosts.is_first(),
    )
    try:
        with bar, deferred_signals() as signals:
            for step, state, logs, took in loop.train(method, tables, recipe, seed, first):  # noqa: B007
                seconds += took
                bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
                bar.update(step - bar.n)
                if hosts.is_first():
                    events.add(step, "train", logs)
                stop = hosts.on_any(bool(signals))
                if stop or step % recipe.checkpoint_every == 0 or step == recipe.steps:
                    hosts.on_first(save)
                    # A signal may have come during the save.
                    if stop or hosts.on_any(bool(signals)):
                        message = f"Saved step {step}. The same command resumes from there."
                        raise Stopped(message, next(iter(signals), signal.SIGTERM))
    except loop.Diverged as error:
        advice = " and its model; try other settings in a new --workdir" if saved else ""
        raise InputError(f"{error}{what_is_kept()}{advice}") from None
    except OSError as error:
        raise InputError(
            f"training stopped: {error.strerror or error}{what_is_kept()}; "
            "if the disk is full, free some space and run the same command again"
        ) from None
