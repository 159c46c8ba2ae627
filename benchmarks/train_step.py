"""One three-pair training step, as `main` runs it, beside the same network in PyTorch.

python -m benchmarks.train_step [road|shape]
"""

import functools
import sys
from collections.abc import Callable

import numpy as np
from ml_collections import ConfigDict

from benchmarks.timing import race
from hallucinate_jax import load_config
from hallucinate_jax.allocator import keep_freed_memory

_STEPS = 10


def _tables(config: ConfigDict) -> dict[str, dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    rows = _STEPS * config.train.batch_size
    grids, preselected = rng.choice(np.array([0, 1, 255], np.uint8), (2, rows, *config.data.shape))
    prior = rng.integers(2, size=(rows, config.method.priors_per_mask, *config.data.shape))
    return {
        "observed": {"grids": grids, "preselected": preselected},
        "prior": {"grids": prior.astype(np.uint8)},
    }


def ours(config: ConfigDict) -> Callable[[], object]:
    keep_freed_memory()
    from hallucinate_jax.methods.catalogue import build_method
    from hallucinate_jax.training import loop
    from hallucinate_jax.training.recipe import Recipe

    assert loop.STEPS_PER_CALL == _STEPS
    method, recipe = build_method(config.method, config.network, 2), Recipe(**config.train)
    state = loop.start(method, recipe, 0, config.data.shape)
    return loop.train(method, _tables(config), recipe, 0, state).__next__


def pytorch(config: ConfigDict, tuned_allocator: bool = False) -> Callable[[], object]:
    if tuned_allocator:
        keep_freed_memory()
    import torch

    from benchmarks.torch_unet import three_pair_step

    step = three_pair_step(config)
    columns = [array for table in _tables(config).values() for array in table.values()]
    batches = [torch.from_numpy(column).chunk(_STEPS) for column in columns]
    return lambda: [step(*batch) for batch in zip(*batches, strict=True)]


if __name__ == "__main__":
    for name, overrides in [
        ("configs/road.py:paper", {}),
        ("configs/road.py:paper", {"data.shape": "96,96", "train.batch_size": "6"}),
        ("configs/road.py", {"train.optimizer": "adam"}),
        ("configs/shape.py:paper", {"train.batch_size": "4"}),
        ("configs/shape.py", {"train.optimizer": "adam", "method.simulated_share": "0"}),
    ]:
        if sys.argv[1:] and sys.argv[1] not in name:
            continue
        config = load_config(name, overrides)
        contenders = {
            "hallucinate_jax": functools.partial(ours, config),
            "PyTorch, channels-last": functools.partial(pytorch, config),
            "PyTorch with our allocator settings": functools.partial(pytorch, config, True),
        }
        race(
            f"Training step, {name} {overrides or ''}",
            contenders,
            rounds=7,
            units=dict.fromkeys(contenders, _STEPS),
        )
