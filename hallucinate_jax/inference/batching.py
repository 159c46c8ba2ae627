"""Running a JAX function on any number of grids, with few compilations and small buffers."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

# Calls are padded to one of these numbers of parts, so that few are ever compiled.
_PARTS_PER_CALL = (1, 8)


def batched(function: Callable[..., Any], part_size: int) -> Callable[..., Any]:
    """Wraps function(variables, grids[, key]) for NumPy grids [N, ...] and NumPy results.

    Each call works through parts of `part_size` grids, whose activations stay in the cache.
    All parts get the seed's one key, so a sample does not depend on its place.
    """

    @jax.jit
    def call(variables: Any, parts: jax.Array, seed: Any) -> Any:
        keys = [] if seed is None else [jax.random.key(seed)]
        results = jax.lax.map(lambda grids: function(variables, grids, *keys), parts)
        return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), results)

    def run_all(variables: Any, grids: np.ndarray, seed: int | None = None) -> Any:
        size = 1 if len(grids) == 1 else part_size
        count = _PARTS_PER_CALL[len(grids) > size]
        results = []
        for start in range(0, len(grids), count * size):
            parts = np.resize(grids[start : start + count * size], (count, size, *grids.shape[1:]))
            results.append(call(variables, parts, seed))
        return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(grids)], *results)

    return run_all
