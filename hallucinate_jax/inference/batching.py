"""Running a JAX function on any number of grids, with few compilations and small buffers."""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

WIDE_VECTORS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
# A part for each core is faster than each operation split over all cores.
_ON_ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# Each call maps its scratch memory anew, so it takes parts until their results are this large.
_BYTES_PER_CALL, _MOST_PARTS = 2**22, 16
# Each has scratch memory of its own.
_THREADS = min(os.cpu_count() or 1, 16)


def batched(function: Callable[..., Any], variables: Any, part_size: int) -> Callable[..., Any]:
    """Wraps function(variables, grids[, key]) for NumPy grids [N, ...] and NumPy results.

    Many grids go in parts of `part_size`, whose activations stay in the cache, on all cores.
    All parts get the seed's one key, so a sample does not depend on its place.
    """
    weights, structure = jax.tree.flatten(variables)

    @jax.jit
    def one_part(weights: Any, grids: jax.Array, *seed: jax.Array) -> Any:
        return function(jax.tree.unflatten(structure, weights), grids, *map(jax.random.key, seed))

    @functools.cache
    def for_parts(shape: tuple[int, ...], seeds: int) -> tuple[int, Callable[..., Any]]:
        """The most parts in a call, and the program that works through `count` of them."""
        results = one_part.eval_shape(weights, np.zeros(shape, np.uint8), *[0] * seeds)
        size = sum(each.size * each.dtype.itemsize for each in jax.tree.leaves(results))
        most = min(max(1, _BYTES_PER_CALL // size), _MOST_PARTS)

        def run(weights: Any, parts: jax.Array, count: jax.Array, *seed: jax.Array) -> Any:
            def add_part(index: jax.Array, done: Any) -> Any:
                new = one_part(weights, parts[index], *seed)
                return jax.tree.map(lambda old, new: old.at[index].set(new), done, new)

            blank = jax.tree.map(lambda each: jnp.zeros((most, *each.shape), each.dtype), results)
            return jax.lax.fori_loop(0, count, add_part, blank)

        lowered = jax.jit(run).lower(weights, np.zeros((most, *shape), np.uint8), 0, *[0] * seeds)
        return most, lowered.compile(WIDE_VECTORS | _ON_ONE_CORE)

    alone = jax.jit(one_part, compiler_options=WIDE_VECTORS)

    def run_all(grids: np.ndarray, seed: int | None = None) -> Any:
        seeds = [] if seed is None else [int(seed)]
        if len(grids) == 1:
            return jax.tree.map(np.array, alone(weights, grids, *seeds))
        shape = (part_size, *grids.shape[1:])
        most, program = for_parts(shape, len(seeds))
        calls = _THREADS * math.ceil(len(grids) / (part_size * most * _THREADS))
        step = part_size * math.ceil(len(grids) / (part_size * calls))

        def call(start: int) -> Any:
            some = grids[start : start + step].astype(np.uint8, copy=False)
            count = math.ceil(len(some) / part_size)
            results = program(weights, np.resize(some, (most, *shape)), count, *seeds)
            return jax.tree.map(
                lambda each: np.asarray(each).reshape(-1, *each.shape[2:])[: len(some)], results
            )

        with ThreadPoolExecutor(_THREADS) as pool:
            results = list(pool.map(call, range(0, len(grids), step)))
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *results)

    return run_all
