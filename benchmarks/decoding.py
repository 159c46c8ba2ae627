"""Cached decoding of a 40x40 hole with four directions, beside a full pass for each cell.

    python -m benchmarks.decoding WORKDIR [TEST.npz]

It takes a trained `configs/labels.py` run, because the cached decoder's time depends on the
weights and the map. Without a test file, the maps are generated street scenes.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.timing import race
from hallucinate_jax import UNKNOWN, load
from hallucinate_jax.blocks import block_map
from hallucinate_jax.data.streets import generate_street

_HOLE, _MAPS = 40, 20


def _maps(test: str | None) -> np.ndarray:
    if test:
        observed = np.load(test)["observed"]
        return observed[np.linspace(0, len(observed) - 1, _MAPS).astype(int)]
    rng = np.random.default_rng(1)
    maps = np.stack([block_map(generate_street(rng), (64, 64)) for _ in range(_MAPS)])
    for grid, (top, left) in zip(maps, rng.integers(64 - _HOLE, size=(_MAPS, 2)), strict=True):
        grid[top : top + _HOLE, left : left + _HOLE] = UNKNOWN
    return maps


def cached(workdir: str, test: str | None, seed: int | None) -> Callable[[], object]:
    model, maps = load(workdir), _maps(test)
    return lambda: [model.complete(grid, seed=seed) for grid in maps]


def full_passes(workdir: str, test: str | None) -> Callable[[], object]:
    """As many compiled passes of the four networks as one hole has cells, and nothing else."""
    from hallucinate_jax.allocator import keep_freed_memory

    keep_freed_memory()
    import jax

    from hallucinate_jax.inference.model import model_file
    from hallucinate_jax.inference.storage import read_model
    from hallucinate_jax.methods.quadro import turned_inputs
    from hallucinate_jax.nets.pixelcnn import PixelCNN

    spec, variables = read_model(model_file(Path(workdir)))
    forward = jax.jit(jax.vmap(PixelCNN(len(spec.classes), **spec.config["network"]).apply))
    inputs = (
        jax.device_put(variables["pixelcnns"]),
        *turned_inputs(jax.device_put(_maps(test)[:1])),
    )

    def passes() -> None:
        for _ in range(_HOLE**2):
            jax.block_until_ready(forward(*inputs))

    return passes


if __name__ == "__main__":
    arguments = sys.argv[1], sys.argv[2] if sys.argv[2:] else None
    contenders = {
        "cached, greedy": functools.partial(cached, *arguments, None),
        "cached, sampled": functools.partial(cached, *arguments, 0),
        "one compiled pass for each cell": functools.partial(full_passes, *arguments),
    }
    units = {"cached, greedy": _MAPS, "cached, sampled": _MAPS}
    race("Decoding a 40x40 hole in a 64x64 map", contenders, rounds=1, units=units)
