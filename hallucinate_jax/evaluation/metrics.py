"""The road paper's metrics. Each is worked out case by case, then averaged over cases."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from hallucinate_jax.grids import UNKNOWN, Cases

RELAXATIONS = (0, 1, 2, 3)
_BINS = 15
_CELLS_AT_ONCE = 2**18
# None stands for a score that no case defines.
Scores = dict[str, float | None]


def score(prediction: np.ndarray, cases: Cases, classes: int) -> Scores:
    """Scores predicted grids [N, *space]; contours need complete 2-D two-class truth."""
    known = cases.truth != UNKNOWN
    scores: Scores = {}
    for prefix, cells in (("", known), ("unobserved_", cases.hidden)):
        accuracy, iou = accuracy_and_iou(prediction, cases.truth, cells, classes)
        scores |= {f"{prefix}pixel_accuracy": accuracy, f"{prefix}mean_iou": iou}
    if classes == 2 and cases.truth.ndim == 3 and known.all():
        scores |= contour_scores(prediction, cases.truth)
    if classes == 2 and cases.truth.ndim == 4:
        scores |= shape_scores(prediction, cases.truth)
    return scores


def shape_scores(prediction: np.ndarray, truth: np.ndarray) -> Scores:
    """The share of voxels that differ, and the IoU of the occupied ones (1 if neither has any)."""

    def masks(prediction: np.ndarray, truth: np.ndarray) -> Iterator[np.ndarray]:
        known = truth != UNKNOWN
        predicted, true = (prediction == 1) & known, truth == 1
        yield from (known, (prediction != truth) & known, predicted & true, predicted | true)

    known, wrong, overlap, union = _count(masks, prediction, truth)
    return {
        "hamming": float(wrong.sum() / max(1, known.sum())),
        "iou": float(_share(overlap, union).mean()),
    }


def accuracy_and_iou(
    prediction: np.ndarray, truth: np.ndarray, cells: np.ndarray, classes: int
) -> tuple[float | None, float | None]:
    """Pixel accuracy and mean IoU on `cells`, over the cases that have any.

    A case's mean IoU is over the classes that its truth has in those cells.
    """
    scored = cells.reshape(len(cells), -1).any(axis=1)
    if not scored.any():
        return None, None

    def masks(prediction: np.ndarray, truth: np.ndarray, cells: np.ndarray) -> Iterator[np.ndarray]:
        for label in range(classes):
            true, predicted = (truth == label) & cells, (prediction == label) & cells
            yield from (true, true & predicted, true | predicted)

    counts = _count(masks, prediction, truth, cells)[:, scored]
    area, overlap, union = counts[0::3], counts[1::3], counts[2::3]
    iou = (overlap / np.maximum(union, 1)).sum(axis=0) / (area > 0).sum(axis=0)
    return float((overlap.sum(axis=0) / area.sum(axis=0)).mean()), float(iou.mean())


def contour_scores(prediction: np.ndarray, truth: np.ndarray) -> Scores:
    """DAVIS contour precision, recall and F of class 1 in [N, H, W], at each relaxation."""

    def masks(*grids: np.ndarray) -> Iterator[np.ndarray]:
        predicted, true = (_boundary(each == 1) for each in grids)
        for own, other in (predicted, true), (true, predicted):
            yield own
            yield from (own & near for near in _dilations(other))

    precisions, recalls = (
        _share(counts[1:], counts[:1]) for counts in np.split(_count(masks, prediction, truth), 2)
    )
    scores: Scores = {}
    for radius, precision, recall in zip(RELAXATIONS, precisions, recalls, strict=True):
        f = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        for name, values in (("precision", precision), ("recall", recall), ("f", f)):
            scores[f"contour_{name}_r{radius}"] = float(values.mean())
    return scores


def _count(masks: Callable[..., Iterator[np.ndarray]], *arrays: np.ndarray) -> np.ndarray:
    """The True cells [mask, case] of the masks of arrays [N, ...], for a cacheful at a time."""
    step, counts = max(1, _CELLS_AT_ONCE // arrays[0][0].size), []
    for start in range(0, len(arrays[0]), step):
        some = masks(*(array[start : start + step] for array in arrays))
        # Counting packed bits is several times faster than a sum.
        bits = (np.packbits(mask.reshape(len(mask), -1), axis=1) for mask in some)
        counts.append([np.bitwise_count(each).sum(axis=1, dtype=np.uint32) for each in bits])
    return np.concatenate(counts, axis=1, dtype=np.int64)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, part / np.maximum(whole, 1), 1.0)


def _boundary(masks: np.ndarray) -> np.ndarray:
    """Cells that differ from their neighbour to the right, below, or diagonally between.

    A blank margin to the right and below lets `_dilations` shift all cases as one long row.
    """
    margin = max(RELAXATIONS)
    padded = np.pad(masks, [(0, 0), (0, margin), (0, margin)], mode="edge")
    cells, width = padded.ravel(), padded.shape[2]
    boundary = np.zeros_like(padded)
    for offset in 1, width, width + 1:
        boundary.ravel()[:-offset] |= cells[:-offset] != cells[offset:]
    boundary[:, -margin:] = boundary[:, :, -margin:] = False
    return boundary


def _dilations(masks: np.ndarray) -> Iterator[np.ndarray]:
    """Dilated by a disk of each relaxation's radius, in turn and in one array."""
    radius, width = max(RELAXATIONS), masks.shape[2]
    rows, columns = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    source, dilated = np.pad(masks.ravel(), radius * (width + 1)), np.zeros(masks.size, bool)
    for inner, outer in itertools.pairwise([-1, *np.square(RELAXATIONS)]):
        ring = (inner < rows**2 + columns**2) & (rows**2 + columns**2 <= outer)
        for start in ((rows + radius) * width + columns + radius)[ring]:
            dilated |= source[start : start + masks.size]
        yield dilated.reshape(masks.shape)


def top_k_scores(ranking: np.ndarray, cases: Cases) -> Scores:
    """How often the truth is among the best 1, 3 and 5 classes, pooled over hidden cells.

    `ranking` is [hidden cells, K], higher for likelier. Ties go to the lower class, as in argmax,
    and a class at -inf is never counted as guessed.
    """
    truth = cases.truth[cases.hidden][:, None]
    own = np.take_along_axis(ranking, truth, axis=1)
    ahead = (ranking > own) | ((ranking == own) & (np.arange(ranking.shape[1]) < truth))
    places = np.where(own[:, 0] > -np.inf, ahead.sum(axis=1), np.inf)
    return {f"top{k}": float((places < k).mean()) if len(places) else None for k in (1, 3, 5)}


def calibration_bins(probabilities: np.ndarray, cases: Cases) -> tuple[np.ndarray, ...]:
    """Hidden cells, from their probabilities [cells, K], binned by that of the likeliest class.

    Each bin that has any gives its mean of that probability, its accuracy and its share of cells.
    """
    confidence = probabilities.max(axis=1)
    right = probabilities.argmax(axis=1) == cases.truth[cases.hidden]
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    counts = np.bincount(bins)
    used = counts > 0
    means = (np.bincount(bins, values)[used] / counts[used] for values in (confidence, right))
    return *means, counts[used] / len(bins)


def calibration_error(probabilities: np.ndarray, cases: Cases) -> float | None:
    """The expected calibration error: the bins' gap between confidence and accuracy."""
    if not len(probabilities):
        return None
    confidence, accuracy, share = calibration_bins(probabilities, cases)
    return float(np.abs(confidence - accuracy) @ share)


def hidden_bits(probabilities: np.ndarray, cases: Cases) -> float | None:
    """The mean of -log2 p(truth) over hidden cells, from their probabilities [cells, K]."""
    truth = cases.truth[cases.hidden][:, None]
    own = np.take_along_axis(probabilities, truth, axis=1)
    return float(-np.log2(np.maximum(own, np.finfo(np.float32).tiny)).mean()) if len(own) else None
