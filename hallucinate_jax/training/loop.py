"""The training loop. It serves every method and names none."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
import optax

from hallucinate_jax.errors import InputError
from hallucinate_jax.methods.interface import Method, Tables
from hallucinate_jax.training.batches import draw_batches
from hallucinate_jax.training.mesh import data_parallel
from hallucinate_jax.training.recipe import Recipe
from hallucinate_jax.training.step import TrainState, compile_steps, initial_state

# Each call maps its scratch memory anew, which several steps can share the cost of.
STEPS_PER_CALL = 10


class Progress(NamedTuple):
    """The state after some more steps. It is valid until the loop is advanced again."""

    step: int
    state: TrainState
    logs: dict[str, float]


def _stages(method: Method, recipe: Recipe) -> list[tuple[range, optax.GradientTransformation]]:
    shares = np.cumsum([0, *(stage.share for stage in method.stages)])
    bounds = (recipe.steps * shares / shares[-1]).round().astype(int).tolist()
    spans = itertools.starmap(range, itertools.pairwise(bounds))
    return [(span, recipe.build_optimizer(len(span))) for span in spans]


def start(
    method: Method, recipe: Recipe, seed: int, shape: tuple[int, ...], abstract: bool = False
) -> TrainState:
    """The state at step 0 or, if `abstract`, only its shapes and shardings."""
    optimizers = [optimizer for _, optimizer in _stages(method, recipe)]
    initialise = jax.jit(
        functools.partial(initial_state, method, optimizers),
        out_shardings=data_parallel(recipe.batch_size).replicated,
        # This runs once, so compiling it well would take far longer than running it.
        compiler_options={"xla_backend_optimization_level": 0},
    )
    arguments = (jax.random.fold_in(jax.random.key(seed), 0), np.zeros((1, *shape), np.uint8))
    return initialise.eval_shape(*arguments) if abstract else initialise(*arguments)


def train(
    method: Method, tables: Tables, recipe: Recipe, seed: int, state: TrainState
) -> Iterator[Progress]:
    """Trains from `state` to the end, pausing every few steps and at every checkpoint step."""
    shardings = data_parallel(recipe.batch_size)
    key = jax.random.fold_in(jax.random.key(seed), 1)
    step = int(state.step)
    for index, (span, optimizer) in enumerate(_stages(method, recipe)):
        advance = compile_steps(method, index, optimizer, shardings)
        while step < span.stop:
            to_checkpoint = recipe.checkpoint_every - step % recipe.checkpoint_every
            count = min(STEPS_PER_CALL, span.stop - step, to_checkpoint)
            steps = range(step, step + STEPS_PER_CALL)
            batches = draw_batches(tables, seed, steps, recipe.batch_size)
            state, logs = advance(state, jax.device_put(batches, shardings.batches), key, count)
            step += count
            figures = {name: float(value) for name, value in logs.items()}
            if not math.isfinite(figures["loss"]):
                raise InputError(
                    f"the loss stopped being finite by step {step}; any checkpoint is kept. "
                    f"Try a --config.train.learning_rate below {recipe.learning_rate}"
                )
            yield Progress(step, state, figures)
