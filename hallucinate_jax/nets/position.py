"""Where a cell lies in its grid, as input channels."""

from collections.abc import Sequence

import numpy as np


def position_features(space: Sequence[int]) -> np.ndarray:
    """Two waves along each axis, at the same phases for any grid size: [*space, 2 * rank]."""
    along = np.meshgrid(*((np.arange(size) + 0.5) / size for size in space), indexing="ij")
    waves = [np.cos(np.pi * turns * share) for share in along for turns in (1, 2)]
    return np.stack(waves, axis=-1).astype(np.float32)
