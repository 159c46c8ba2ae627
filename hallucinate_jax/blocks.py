"""Block label matrices: label maps of any size reduced to a fixed number of blocks, and back."""

from collections.abc import Sequence

import numpy as np


def block_map(
    values: np.ndarray, shape: Sequence[int], last_resort: int | None = None
) -> np.ndarray:
    """The most frequent value of each block of a 2-D map, with ties to the lowest.

    Pixel row y of H belongs to block row y * rows // H, and columns alike. Along an axis with
    fewer pixels than blocks, pixels are repeated. The value `last_resort` wins only a block
    that holds no other.

    >>> block_map(np.array([[1, 1, 7, 4], [1, 2, 4, 7]]), (1, 2)).tolist()
    [[1, 4]]
    """
    for axis, count in enumerate(shape):
        if values.shape[axis] < count:
            values = values.take(np.arange(count) * values.shape[axis] // count, axis)
    if values.dtype == np.uint8:
        present = np.bincount(values.ravel(), minlength=256) > 0
        distinct, codes = np.flatnonzero(present), (present.cumsum() - 1).take(values)
    else:
        distinct, codes = np.unique(values, return_inverse=True)
    rows, columns = (
        np.arange(size) * count // size for size, count in zip(values.shape, shape, strict=True)
    )
    codes += (rows * shape[1] * len(distinct))[:, None]
    codes += columns * len(distinct)
    votes = np.bincount(codes.ravel(), minlength=shape[0] * shape[1] * len(distinct))
    votes = votes.reshape(*shape, -1)
    if last_resort in distinct:
        votes = np.where(distinct == last_resort, 0.5, votes)
    return distinct[votes.argmax(axis=-1)].astype(values.dtype)


def spread_blocks(blocks: np.ndarray, space: Sequence[int]) -> np.ndarray:
    """Values [N, rows, columns, K] at each pixel of `space`, linear between block centres."""
    down, across = map(_interpolation, space, blocks.shape[1:3])
    wide = across @ blocks
    return (down @ wide.reshape(*wide.shape[:2], -1)).reshape(len(blocks), *space, -1)


def _interpolation(pixels: int, count: int) -> np.ndarray:
    centres = np.clip((np.arange(pixels) + 0.5) * count / pixels - 0.5, 0, count - 1)
    return np.maximum(1 - np.abs(centres[:, None] - np.arange(count)), 0).astype(np.float32)
