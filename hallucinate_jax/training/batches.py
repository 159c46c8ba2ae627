"""Batches as a function of seed and step, so that a resumed run has no iterator to restore."""

import functools
import zlib

import jax
import numpy as np

from hallucinate_jax.methods.interface import Batch, Tables


def draw_rows(table: str, length: int, seed: int, steps: range, batch_size: int) -> np.ndarray:
    """A table's rows for some steps, [steps, batch_size]: in epochs, each in a new order."""
    epochs, rows = np.divmod(np.array(steps)[:, None] * batch_size + np.arange(batch_size), length)
    for epoch in np.unique(epochs).tolist():
        rows[epochs == epoch] = _order(seed, table, epoch, length)[rows[epochs == epoch]]
    return rows


def draw_batches(
    tables: Tables, seed: int, steps: range, batch_size: int, sharding: jax.sharding.Sharding
) -> Batch:
    """The batches of some steps, each array [steps, batch_size, ...].

    A process reads only the rows that go to its own devices.
    """

    def place(column: np.ndarray, rows: np.ndarray) -> jax.Array:
        shape = (*rows.shape, *column.shape[1:])
        return jax.make_array_from_callback(
            shape, sharding, lambda part: np.asarray(column[rows[(part or ())[:2]]])
        )

    batches = {}
    for name, table in tables.items():
        rows = draw_rows(name, len(next(iter(table.values()))), seed, steps, batch_size)
        batches[name] = {key: place(column, rows) for key, column in table.items()}
    return batches


@functools.lru_cache(maxsize=8)
def _order(seed: int, table: str, epoch: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, zlib.crc32(table.encode()), epoch]).permutation(length)
