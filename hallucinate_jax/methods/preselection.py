"""Exact search for the priors that best match a partial two-class grid.

Grids are packed 32 cells to a word, so one AND and one bit count compare 32 cells.
Shape legend: N observed grids, M priors, W words per grid.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from hallucinate_jax.grids import UNKNOWN

_GRIDS_PER_CALL = 64
# A block of priors stays in the cache while every grid of a call is compared with it.
_PRIORS_PER_BLOCK = 64
_WORDS_PER_PASS = 128


def pack(masks: np.ndarray) -> np.ndarray:
    """Zero-or-one grids [N, *space] as words [N, W], padded with zeros to whole passes."""
    packed = np.packbits(masks.reshape(len(masks), -1), axis=1)
    words = -(-packed.shape[1] // 4)
    per_pass = -(-words // -(-words // _WORDS_PER_PASS))
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % (4 * per_pass))]).view(np.uint32)


def best_matches(observed: np.ndarray, prior: np.ndarray, count: int) -> np.ndarray:
    """For each grid, the `count` priors with the best mean IoU on its known cells: [N, count].

    The mean is over the classes that the grid shows. Ties go to the earlier prior.
    """
    words = pack(prior)
    passes = -(-words.shape[1] // _WORDS_PER_PASS)
    words = np.pad(words, [(0, -len(prior) % _PRIORS_PER_BLOCK), (0, 0)])
    blocks = words.reshape(-1, _PRIORS_PER_BLOCK, passes, words.shape[1] // passes)
    device_blocks = jnp.asarray(blocks.transpose(0, 2, 3, 1))
    shown = np.stack([pack(observed == 0), pack(observed == 1)])
    shown = np.pad(shown, [(0, 0), (0, -len(observed) % _GRIDS_PER_CALL), (0, 0)])
    matches = [
        _best_matches(chunk, device_blocks, len(prior), min(count, len(prior)))
        for chunk in np.split(shown, shown.shape[1] // _GRIDS_PER_CALL, axis=1)
    ]
    return np.concatenate(matches)[: len(observed)]


@functools.partial(
    jax.jit, static_argnums=(2, 3), compiler_options={"xla_cpu_prefer_vector_width": 512}
)
def _best_matches(shown: jax.Array, blocks: jax.Array, priors: int, count: int) -> jax.Array:
    """shown is [2 classes, N, W]; blocks is [blocks, passes, words of a pass, priors]."""
    passes, words = blocks.shape[1:3]
    zeros, ones = jax.lax.population_count(shown).sum(axis=2, keepdims=True).astype(jnp.float32)
    shown = shown.reshape(2, -1, passes, words).transpose(2, 0, 1, 3)

    def overlaps(inputs: tuple[jax.Array, jax.Array]) -> jax.Array:
        """Both classes' overlaps with the priors' ones, in the two halves of one word."""
        grids, block = inputs
        counts = (
            jax.lax.population_count(grids[label, :, word, None] & block[None, word]) << 16 * label
            for word in range(words)
            for label in (0, 1)
        )
        return functools.reduce(jnp.add, counts)

    def scores(block: jax.Array) -> jax.Array:
        both = jax.lax.map(overlaps, (shown, block))
        wrong = (both & 0xFFFF).sum(axis=0).astype(jnp.float32)
        right = (both >> 16).sum(axis=0).astype(jnp.float32)
        # A class that the grid does not show adds 0 for every prior.
        iou_of_ones = right / jnp.maximum(ones + wrong, 1)
        return iou_of_ones + (zeros - wrong) / jnp.maximum(zeros + ones - right, 1)

    all_scores = jax.lax.map(scores, blocks).swapaxes(0, 1).reshape(len(ones), -1)
    return jax.lax.top_k(all_scores[:, :priors], count)[1]


def mean_of_best(observed: np.ndarray, prior: np.ndarray, count: int) -> np.ndarray:
    """The share of each grid's best matches that have class 1, cell by cell: [N, *space]."""
    matches = best_matches(observed, prior, count)
    votes = np.stack([prior[rows].sum(axis=0, dtype=np.uint16) for rows in matches])
    return votes / np.float32(matches.shape[1])


def preselect(observed: np.ndarray, prior: np.ndarray, count: int) -> np.ndarray:
    """The pre-selection targets: known only where all of a grid's best matches agree."""
    mean = mean_of_best(observed, prior, count)
    return np.where((mean == 0) | (mean == 1), mean.astype(np.uint8), np.uint8(UNKNOWN))
