"""Completes what a sensor could not see, learned without paired ground truth."""

import importlib
from typing import TYPE_CHECKING, Any

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import UNKNOWN

if TYPE_CHECKING:
    from hallucinate_jax.config import load_config
    from hallucinate_jax.data.samples import sample_cases
    from hallucinate_jax.inference.completion import Completion
    from hallucinate_jax.inference.human_quiz import quiz
    from hallucinate_jax.inference.model import Model, load
    from hallucinate_jax.training.experiment import report, train_and_evaluate

__all__ = [
    "UNKNOWN",
    "Completion",
    "InputError",
    "Model",
    "load",
    "load_config",
    "quiz",
    "report",
    "sample_cases",
    "train_and_evaluate",
]

# Imported on first use, so that `--help` and the file readers do not wait for JAX.
_MODULES = {
    "Completion": "inference.completion",
    "Model": "inference.model",
    "load": "inference.model",
    "load_config": "config",
    "quiz": "inference.human_quiz",
    "report": "training.experiment",
    "sample_cases": "data.samples",
    "train_and_evaluate": "training.experiment",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
