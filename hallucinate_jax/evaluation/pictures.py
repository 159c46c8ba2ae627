"""Pictures of grids, their probabilities and class heat maps."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hallucinate_jax.evaluation import voxels
from hallucinate_jax.formats.paths import atomic_write
from hallucinate_jax.grids import UNKNOWN
from hallucinate_jax.label_sets import palette

_MOST_COLUMNS = 10
_SMALLEST_PANEL, _LARGEST_PANEL, _GAP, _LINE = 128, 400, 6, 24
_HEAT_COLOURS = np.array([(10, 5, 30), (120, 30, 110), (235, 100, 40), (252, 250, 170)])
_SEEN, _UNSEEN = np.array([255, 150, 50]), np.array([175, 200, 235])
_FAINTEST = 0.2


def example_rows(count: int) -> np.ndarray:
    """Evenly spaced rows, as many as fit in one picture."""
    return np.linspace(0, count - 1, min(count, _MOST_COLUMNS)).astype(int)


def completion_picture(
    observed: np.ndarray,
    probabilities: np.ndarray,
    completed: np.ndarray,
    truth: np.ndarray | None,
    classes: Sequence[str],
    heat_maps: Sequence[int] = (),
    caption: str = "",
) -> Image.Image:
    """A column for each case: input, probability (class colours blended), completion and truth.

    A row follows for each class in `heat_maps`, scaled in each panel to its peak in the hole.
    """
    if observed.ndim == 4:
        rows, key = _shape_rows(observed, probabilities, completed, truth, classes, heat_maps)
        return _sheet(rows, {}, key, caption)
    colours = palette(classes)
    blended = (probabilities @ colours[: len(classes)].astype(np.float32)).round().astype(np.uint8)
    rows = {"input": colours[observed], "probability": blended, "completion": colours[completed]}
    if truth is not None:
        rows["truth"] = colours[truth]
    notes = {}
    for label in heat_maps:
        name = f"p({classes[label]})"
        rows[name], peaks = _heat(probabilities[..., label], observed == UNKNOWN, rows["input"])
        notes[name] = [f"peak {peak:.1%}" for peak in peaks]
    present = np.unique([completed, observed, completed if truth is None else truth])
    key = {"unknown" if label == UNKNOWN else classes[label]: colours[label] for label in present}
    return _sheet(rows, notes, key, caption)


def _shape_rows(
    observed: np.ndarray,
    probabilities: np.ndarray,
    completed: np.ndarray,
    truth: np.ndarray | None,
    classes: Sequence[str],
    heat_maps: Sequence[int],
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Rendered rows and their colour key. Class 0 is empty space."""
    grids = {"scan": observed, "completion": completed} | (
        {} if truth is None else {"truth": truth}
    )
    solids = {name: (each != 0) & (each != UNKNOWN) for name, each in grids.items()}
    window = voxels.frame(np.concatenate(list(solids.values())))
    if len(classes) == 2:
        key = {"hit by the scan": _SEEN, "not seen": _UNSEEN}
        paints = dict.fromkeys(grids, np.where(solids["scan"][..., None], _SEEN, _UNSEEN))
    else:
        key = dict(zip(classes[1:], palette(classes)[1:], strict=False))
        paints = {name: palette(classes)[each] for name, each in grids.items()}
    for label in heat_maps:
        name, probability = f"p({classes[label]}) > {_FAINTEST}", probabilities[..., label]
        solids[name] = (probability > _FAINTEST) & (observed == UNKNOWN)
        paints[name] = _heat_colours(probability)
    rows = {
        name: np.stack(
            [voxels.render(*case, window) for case in zip(each, paints[name], strict=True)]
        )
        for name, each in solids.items()
    }
    return rows, key


def _heat_colours(level: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(_HEAT_COLOURS))
    return np.stack([np.interp(level, stops, channel) for channel in _HEAT_COLOURS.T], axis=-1)


def _heat(
    probability: np.ndarray, hole: np.ndarray, scene: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Heat colours in the holes of a faded scene, and each case's peak probability."""
    peaks = np.where(hole, probability, 0).max(axis=(1, 2))
    heat = _heat_colours(probability / np.maximum(peaks, 1e-9)[:, None, None])
    return np.where(hole[..., None], heat, 170 + scene // 3).astype(np.uint8), peaks


def _sheet(
    rows: Mapping[str, np.ndarray],
    notes: Mapping[str, Sequence[str]],
    key: Mapping[str, np.ndarray],
    caption: str,
) -> Image.Image:
    """Named rows of RGB panels [N, H, W, 3], some with notes, above a colour key and a caption."""
    count, *space, _ = next(iter(rows.values())).shape
    zoom = min(math.ceil(_SMALLEST_PANEL / max(space)), _LARGEST_PANEL / max(space))
    height, width = (math.ceil(size * zoom) for size in space)
    font = ImageFont.load_default(15)
    left = int(max(map(font.getlength, rows))) + 3 * _GAP
    right = max(left + count * (width + _GAP), 420)
    # Drawn on a sheet that is surely tall enough, then trimmed.
    tallest = len(rows) * (height + _GAP + _LINE) + (len(key) + 2) * _LINE
    sheet = Image.new("RGB", (right, tallest), "white")
    draw = ImageDraw.Draw(sheet)

    y = _GAP
    for name, panels in rows.items():
        draw.text((_GAP, y + height / 2), name, "black", font, anchor="lm")
        for column, panel in enumerate(panels):
            x = left + column * (width + _GAP)
            sheet.paste(
                Image.fromarray(panel).resize((width, height), Image.Resampling.NEAREST), (x, y)
            )
            draw.rectangle((x, y, x + width, y + height), None, "grey")
            if name in notes:
                draw.text((x, y + height + 2), notes[name][column], "dimgrey", font)
        y += height + (_LINE if name in notes else _GAP)

    x, y = left, y + _GAP
    for name, colour in key.items():
        length = _LINE + int(font.getlength(name)) + 3 * _GAP
        if x + length > right:
            x, y = left, y + _LINE
        draw.rectangle((x, y, x + 16, y + 16), tuple(colour), "grey")
        draw.text((x + _LINE, y), name, "black", font)
        x += length
    draw.text((left, y + _LINE), caption, "black", font)
    return sheet.crop((0, 0, right, y + _LINE * (2 if caption else 1)))


def save_picture(picture: Image.Image, path: Path) -> None:
    with atomic_write(path) as file:
        picture.save(file, "PNG")
