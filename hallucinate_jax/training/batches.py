"""Batches as a function of seed and step, so that a resumed run has no iterator to restore."""

import functools
import zlib

import numpy as np

from hallucinate_jax.methods.interface import Tables


def draw_batches(tables: Tables, seed: int, steps: range, batch_size: int) -> Tables:
    """The batches of some steps, each array [steps, batch_size, ...].

    Every table is passed through in epochs, each in a new order.
    """
    positions = np.array(steps)[:, None] * batch_size + np.arange(batch_size)
    batches = {}
    for name, table in tables.items():
        length = len(next(iter(table.values())))
        epochs, rows = np.divmod(positions, length)
        for epoch in np.unique(epochs).tolist():
            rows[epochs == epoch] = _order(seed, name, epoch, length)[rows[epochs == epoch]]
        batches[name] = {column: array[rows] for column, array in table.items()}
    return batches


@functools.lru_cache(maxsize=8)
def _order(seed: int, table: str, epoch: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, zlib.crc32(table.encode()), epoch]).permutation(length)
