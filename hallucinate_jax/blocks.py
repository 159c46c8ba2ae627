"""Block label matrices: grids of any size reduced to a fixed number of blocks."""

import math
from collections.abc import Sequence

import numpy as np

from hallucinate_jax.grids import UNKNOWN, check_size

_CELLS_AT_ONCE = 2**21


def block_map(
    values: np.ndarray,
    shape: Sequence[int],
    last_resort: int | None = None,
    wins: int | None = None,
) -> np.ndarray:
    """The most frequent value of each block of a grid, with ties to the lowest.

    Pixel row y of H belongs to block row y * rows // H, and other axes alike. Along an axis with
    fewer pixels than blocks, pixels are repeated. The value `last_resort` takes only a block
    that holds no other, and the value `wins` takes any block that holds it.

    >>> block_map(np.array([[1, 1, 7, 4], [1, 2, 4, 7]]), (1, 2)).tolist()
    [[1, 4]]
    """
    for axis, count in enumerate(shape):
        if values.shape[axis] < count:
            values = values.take(np.arange(count) * values.shape[axis] // count, axis)
    if values.shape == tuple(shape):
        return values
    rows, *others = (
        np.arange(n) * count // n for n, count in zip(values.shape, shape, strict=True)
    )
    across = np.ravel_multi_index(np.ix_(*others), shape[1:]).ravel()
    step = max(1, shape[0] * _CELLS_AT_ONCE // values.size)
    parts = []
    for first in range(0, shape[0], step):
        part = slice(*rows.searchsorted([first, first + step]))
        runs = _runs(values[part], (rows[part] - first) * math.prod(shape[1:]), across)
        parts.append(_vote(*runs, last_resort, wins))
    return np.concatenate(parts).reshape(shape)


def _runs(
    values: np.ndarray, down: np.ndarray, across: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The value, length and block of each run of equal pixels within a block.

    A pixel's block is its row's entry in `down` plus its place's in `across`.
    """
    values = values.reshape(len(down), -1)
    begins = np.ones(values.shape, bool)
    np.not_equal(values[:, 1:], values[:, :-1], out=begins[:, 1:])
    begins |= (np.diff(across, prepend=-1) != 0)[None]
    starts = np.flatnonzero(begins)
    row = starts // len(across)
    blocks = down[row] + across[starts - row * len(across)]
    return values.ravel()[starts], np.diff(starts, append=values.size), blocks


def _vote(
    values: np.ndarray,
    lengths: np.ndarray,
    blocks: np.ndarray,
    last_resort: int | None,
    wins: int | None,
) -> np.ndarray:
    if values.dtype == np.uint8:
        present = np.bincount(values, minlength=256) > 0
        distinct, codes = np.flatnonzero(present), (present.cumsum() - 1).take(values)
    else:
        distinct, codes = np.unique(values, return_inverse=True)
    count = (blocks[-1] + 1) * len(distinct)
    votes = np.bincount(blocks * len(distinct) + codes, lengths, count).reshape(-1, len(distinct))
    if last_resort in distinct:
        votes = np.where(distinct == last_resort, 0.5, votes)
    if wins in distinct:
        votes = np.where((distinct == wins) & (votes > 0), np.inf, votes)
    return distinct[votes.argmax(axis=-1)].astype(values.dtype)


def rescale(grids: np.ndarray, zoom: float, wins: int | None = None) -> np.ndarray:
    """Grids [N, *space] with `zoom` times as many cells along each axis. Known cells win."""
    shape = [max(1, round(size * zoom)) for size in grids.shape[1:]]
    check_size([len(grids), *shape], "at the model's cell size it ")
    if tuple(shape) == grids.shape[1:]:
        return grids
    return np.stack([block_map(grid, shape, UNKNOWN, wins) for grid in grids])
