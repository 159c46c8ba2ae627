"""Score tables for the terminal."""

from collections.abc import Mapping

from hallucinate_jax.evaluation.metrics import RELAXATIONS, Scores

_TWO_CLASS_COLUMNS = {
    "unobserved_mean_iou": "hidden mIoU",
    "unobserved_pixel_accuracy": "hidden acc",
    "mean_iou": "mIoU",
    "pixel_accuracy": "acc",
    "contour_precision_r0": "contour P",
    "contour_recall_r0": "R",
    "contour_f_r0": "F",
    **{f"contour_f_r{radius}": f"F r={radius}" for radius in RELAXATIONS[1:]},
}
_LABEL_COLUMNS = {
    "top1": "top-1",
    "top3": "top-3",
    "top5": "top-5",
    "unobserved_mean_iou": "hidden mIoU",
    "hidden_bits": "hidden NLL",
    "bits_per_cell": "map NLL",
}


def format_table(title: str, rows: Mapping[str, Scores]) -> str:
    """One line for each way of filling, with the columns that any of them has."""
    labels = any("top1" in row for row in rows.values())
    columns = _LABEL_COLUMNS if labels else _TWO_CLASS_COLUMNS
    shown = [key for key in columns if any(row.get(key) is not None for row in rows.values())]
    lines = [["", *(columns[key] for key in shown)]]
    lines += [[name, *(_cell(key, row.get(key)) for key in shown)] for name, row in rows.items()]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    aligned = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
    )
    units = "scores in %, NLL in bits per cell" if labels else "scores in %"
    return "\n".join([f"{title}; {units}", *aligned])


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if "bits" in key else f"{100 * value:.1f}"
