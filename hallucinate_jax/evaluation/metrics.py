"""The road paper's metrics. Each is worked out case by case, then averaged over cases."""

import numpy as np

from hallucinate_jax.grids import UNKNOWN, Cases

RELAXATIONS = (0, 1, 2, 3)
_BINS = 15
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
        scores |= contour_scores(prediction == 1, cases.truth == 1)
    if classes == 2 and cases.truth.ndim == 4:
        scores |= shape_scores(prediction, cases.truth)
    return scores


def shape_scores(prediction: np.ndarray, truth: np.ndarray) -> Scores:
    """The share of voxels that differ, and the IoU of the occupied ones (1 if neither has any)."""
    known = truth != UNKNOWN
    predicted, true = (prediction == 1) & known, truth == 1
    hamming = _count((prediction != truth) & known).sum() / max(1, known.sum())
    return {
        "hamming": float(hamming),
        "iou": float(_matched_share(predicted | true, predicted & true).mean()),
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
    counts = np.zeros((3, len(truth), classes))
    for label in range(classes):
        true, predicted = (truth == label) & cells, (prediction == label) & cells
        counts[:, :, label] = [_count(mask) for mask in (true, true & predicted, true | predicted)]
    area, overlap, union = counts[:, scored]
    iou = (overlap / np.maximum(union, 1)).sum(axis=1) / (area > 0).sum(axis=1)
    return float((overlap.sum(axis=1) / area.sum(axis=1)).mean()), float(iou.mean())


def contour_scores(prediction: np.ndarray, truth: np.ndarray) -> Scores:
    """DAVIS contour precision, recall and F of boolean masks [N, H, W] at each relaxation."""
    predicted, true = _boundary(prediction), _boundary(truth)
    scores: Scores = {}
    for radius in RELAXATIONS:
        precision = _matched_share(predicted, _dilate(true, radius))
        recall = _matched_share(true, _dilate(predicted, radius))
        f = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        for name, values in (("precision", precision), ("recall", recall), ("f", f)):
            scores[f"contour_{name}_r{radius}"] = float(values.mean())
    return scores


def _count(masks: np.ndarray) -> np.ndarray:
    """The True cells of each case; counting packed bits is several times faster than a sum."""
    return np.bitwise_count(np.packbits(masks.reshape(len(masks), -1), axis=1)).sum(axis=1)


def _boundary(masks: np.ndarray) -> np.ndarray:
    """Cells that differ from their neighbour to the right, below, or diagonally between."""
    padded = np.pad(masks, [(0, 0), (0, 1), (0, 1)], mode="edge")
    return (masks ^ padded[:, :-1, 1:]) | (masks ^ padded[:, 1:, :-1]) | (masks ^ padded[:, 1:, 1:])


def _dilate(masks: np.ndarray, radius: int) -> np.ndarray:
    """Dilation by a disk, as shifted copies, which takes all cases at once."""
    _, height, width = masks.shape
    padded = np.pad(masks, [(0, 0), (radius, radius), (radius, radius)])
    dilated = np.zeros_like(masks)
    for row, column in np.ndindex(2 * radius + 1, 2 * radius + 1):
        if (row - radius) ** 2 + (column - radius) ** 2 <= radius**2:
            dilated |= padded[:, row : row + height, column : column + width]
    return dilated


def _matched_share(boundary: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """The share of each case's boundary that is accepted; 1 where there is no boundary."""
    length = _count(boundary)
    return np.where(length > 0, _count(boundary & accepted) / np.maximum(length, 1), 1.0)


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
