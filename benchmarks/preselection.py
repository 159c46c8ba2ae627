"""Exact pre-selection beside the two float32 matrix products that give the same overlaps."""

import functools
from collections.abc import Callable

import numpy as np

from benchmarks.timing import race
from hallucinate_jax.data.priors import driver_views
from hallucinate_jax.data.road_sensor import sense
from hallucinate_jax.data.towns import generate_town

_MATCHES = 32


def _data(grids: int, priors: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    towns = [generate_town(rng) for _ in range(6)]
    views = driver_views(towns, (side, side), grids + priors, rng)
    return sense(views[:grids], rng), views[grids:]


def _overlaps(observed: np.ndarray, prior: np.ndarray) -> Callable[[], list[np.ndarray]]:
    """Only the products are timed: not the conversion, the scores or the top-k."""
    ones = prior.reshape(len(prior), -1).astype(np.float32)
    shown = [(observed == label).reshape(len(observed), -1).astype(np.float32) for label in (0, 1)]
    return lambda: [cells @ ones.T for cells in shown]


def ours(*sizes: int) -> Callable[[], object]:
    from hallucinate_jax.methods.preselection import best_matches

    return functools.partial(best_matches, *_data(*sizes), _MATCHES)


def matmuls(*sizes: int) -> Callable[[], object]:
    return _overlaps(*_data(*sizes))


def largest_score_gap(*sizes: int) -> float:
    """How far the chosen priors' scores are from the best scores by the matrix products."""
    from hallucinate_jax.methods.preselection import best_matches

    observed, prior = _data(*sizes)
    wrong, right = _overlaps(observed, prior)()
    zeros, ones = ((observed == label).sum(axis=(1, 2)) for label in (0, 1))
    gap = 0.0
    for row, chosen in enumerate(best_matches(observed, prior, _MATCHES)):
        scores = right[row] / np.maximum(ones[row] + wrong[row], 1)
        scores += (zeros[row] - wrong[row]) / np.maximum(zeros[row] + ones[row] - right[row], 1)
        gap = max(gap, np.abs(scores[chosen] - np.sort(scores)[: -_MATCHES - 1 : -1]).max() / 2)
    return gap


if __name__ == "__main__":
    cases = [(2975, 50_000, 64), (700, 9_000, 100)]
    for sizes in cases:
        contenders = {
            "hallucinate_jax, packing to top-k": functools.partial(ours, *sizes),
            "NumPy, two float32 matmuls alone": functools.partial(matmuls, *sizes),
        }
        race("Pre-selection, {} grids, {} priors, side {}".format(*sizes), contenders, rounds=3)
    print(f"Largest gap to the best mean IoU: {max(largest_score_gap(*s) for s in cases):.1e}")
