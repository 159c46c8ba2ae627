"""The one interface between a method and the training loop."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from hallucinate_jax.grids import Examples

# Flax variables by network name: {"unet": {"params": ..., "batch_stats": ...}}.
Variables = dict[str, dict[str, Any]]
# Named tables of arrays. A batch takes the same rows from all the arrays of one table.
Tables = dict[str, dict[str, np.ndarray]]
Batch = dict[str, dict[str, jax.Array]]
# The name of a whole model among its parts, and in score tables.
WHOLE = "model"


class Outcome(NamedTuple):
    """What a loss gives besides its value.

    Attributes:
        updated: The collections that changed, other than parameters.
        logs: Figures to record.
        handed_on: Arrays that the step's next objective finds in `batch["handed_on"]`.
    """

    updated: Variables
    logs: dict[str, jax.Array]
    handed_on: Mapping[str, jax.Array] = {}


class Objective(NamedTuple):
    """A loss, as a function of variables, batch and key, and the networks that it trains."""

    loss: Callable[[Variables, Batch, jax.Array], tuple[jax.Array, Outcome]]
    trains: tuple[str, ...]


class Stage(NamedTuple):
    """Objectives that each step minimises in turn, for a share of the run's steps."""

    objectives: tuple[Objective, ...]
    share: float = 1.0


class Method(NamedTuple):
    """A trainable way to fill grids.

    Attributes:
        init: (key, grids [B, *space]) to fresh variables.
        tables: The training examples to the arrays that batches are drawn from.
        stages: The stages of training, in order.
        predict: (variables, grids [B, *space]) to probabilities [B, *space, K].
        sample: Like `predict`, but drawing at random with a key, for a method that can.
        predict_parts: Like `predict`, for WHOLE and for each part of an ensemble.
        log_likelihoods: (variables, grids) to log p(grid) [B], for WHOLE and for each part.
        grids_at_once: How many grids one core predicts fastest together.
        training_only: The variables that prediction does not need.
    """

    init: Callable[[jax.Array, jax.Array], Variables]
    tables: Callable[[Examples], Tables]
    stages: tuple[Stage, ...]
    predict: Callable[[Variables, jax.Array], jax.Array]
    sample: Callable[[Variables, jax.Array, jax.Array], jax.Array] | None = None
    predict_parts: Callable[[Variables, jax.Array], dict[str, jax.Array]] | None = None
    log_likelihoods: Callable[[Variables, jax.Array], dict[str, jax.Array]] | None = None
    grids_at_once: int = 8
    training_only: tuple[str, ...] = ()


def prior_table(examples: Examples) -> Tables:
    """The tables of a method that learns from complete grids alone."""
    return {"prior": {"grids": examples.prior}}
