"""Applying a predictor of one grid size to grids of another."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from hallucinate_jax.grids import UNKNOWN

_TILES_PER_CALL = 256


def predict_in_tiles(
    predict: Callable[[np.ndarray], np.ndarray],
    grids: np.ndarray,
    tile: Sequence[int],
    classes: int,
) -> np.ndarray:
    """Probabilities [N, *space, K], blended from tiles that overlap by at least a half.

    A grid smaller than a tile is centred among unknown cells.
    """
    space = grids.shape[1:]
    if space == tuple(tile):
        return predict(grids)
    spare = np.maximum(np.subtract(tile, space), 0)
    padding = [(0, 0), *zip(spare // 2, spare - spare // 2, strict=True)]
    padded = np.pad(grids, padding, constant_values=UNKNOWN)
    spans = [_spans(length, side) for length, side in zip(padded.shape[1:], tile, strict=True)]
    places = itertools.product(range(len(grids)), *spans)
    # Weights fall to almost nothing at a tile's edge, so that no seam shows.
    weight = functools.reduce(np.multiply.outer, [np.hanning(side + 2)[1:-1] for side in tile])
    weight = weight[..., None].astype(np.float32)

    total = np.zeros((*padded.shape, classes), np.float32)
    while group := list(itertools.islice(places, _TILES_PER_CALL)):
        predicted = predict(np.stack([padded[place] for place in group]))
        for place, probabilities in zip(group, predicted, strict=True):
            total[place] += weight * probabilities
    total = total[:, *map(slice, spare // 2, spare // 2 + space)]
    total /= total.sum(axis=-1, keepdims=True)
    return total


def _spans(length: int, side: int) -> list[slice]:
    starts = np.linspace(0, length - side, math.ceil(2 * (length - side) / side) + 1)
    return [slice(start, start + side) for start in starts.round().astype(int)]
