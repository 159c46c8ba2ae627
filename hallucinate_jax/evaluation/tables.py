"""Score tables for the terminal."""

from collections.abc import Mapping

from hallucinate_jax.evaluation.metrics import RELAXATIONS, Scores

_COLUMNS = {
    "unobserved_mean_iou": "hidden mIoU",
    "unobserved_pixel_accuracy": "hidden acc",
    "mean_iou": "mIoU",
    "pixel_accuracy": "acc",
    "contour_precision_r0": "contour P",
    "contour_recall_r0": "R",
    "contour_f_r0": "F",
    **{f"contour_f_r{radius}": f"F r={radius}" for radius in RELAXATIONS[1:]},
}


def format_table(title: str, rows: Mapping[str, Scores]) -> str:
    """One line for each way of filling, in per cent, with the columns that any of them has."""
    shown = [key for key in _COLUMNS if any(row.get(key) is not None for row in rows.values())]
    lines = [["", *(_COLUMNS[key] for key in shown)]]
    lines += [[name, *(_percent(row.get(key)) for key in shown)] for name, row in rows.items()]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    aligned = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
    )
    return "\n".join([title, *aligned])


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"
