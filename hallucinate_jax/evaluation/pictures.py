"""Pictures of 2-D grids and their probabilities."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hallucinate_jax.formats.paths import atomic_write
from hallucinate_jax.grids import UNKNOWN

_TWO_CLASSES = ((38, 50, 66), (246, 243, 234))
_UNKNOWN_COLOUR = (140, 160, 205)
_MOST_COLUMNS = 10
_PANEL, _GAP, _LABEL_WIDTH, _LINE = 128, 6, 100, 24


def palette(classes: Sequence[str]) -> np.ndarray:
    """A colour for each grid value: [256, 3]."""
    colours = np.zeros((256, 3), np.uint8)
    colours[:2] = _TWO_CLASSES
    colours[UNKNOWN] = _UNKNOWN_COLOUR
    return colours


def example_rows(count: int) -> np.ndarray:
    """Evenly spaced rows, as many as fit in one picture."""
    return np.linspace(0, count - 1, min(count, _MOST_COLUMNS)).astype(int)


def completion_picture(
    observed: np.ndarray,
    probabilities: np.ndarray,
    completed: np.ndarray,
    truth: np.ndarray | None,
    classes: Sequence[str],
    caption: str = "",
) -> Image.Image:
    """A column for each case: input, probability (class colours blended), completion, truth."""
    colours = palette(classes)
    rows = {
        "input": colours[observed],
        "probability": (probabilities @ colours[: len(classes)]).round().astype(np.uint8),
        "completion": colours[completed],
    }
    if truth is not None:
        rows["truth"] = colours[truth]
    key = dict(zip(classes, colours, strict=False)) | {"unknown": colours[UNKNOWN]}
    return _sheet(rows, key, caption)


def _sheet(
    rows: Mapping[str, np.ndarray], key: Mapping[str, np.ndarray], caption: str
) -> Image.Image:
    """Named rows of RGB panels [N, H, W, 3], above a colour key and a caption."""
    count, height, width, _ = next(iter(rows.values())).shape
    zoom = math.ceil(_PANEL / max(height, width))
    across, down = width * zoom + _GAP, height * zoom + _GAP
    font = ImageFont.load_default(15)
    right = max(_LABEL_WIDTH + count * across, 420)
    x, y, places = _LABEL_WIDTH, len(rows) * down + 2 * _GAP, []
    for name in key:
        length = _LINE + int(font.getlength(name)) + 3 * _GAP
        if x + length > right:
            x, y = _LABEL_WIDTH, y + _LINE
        places.append((x, y))
        x += length

    sheet = Image.new("RGB", (right, y + _LINE * (2 if caption else 1)), "white")
    draw = ImageDraw.Draw(sheet)
    for row, (name, panels) in enumerate(rows.items()):
        draw.text((_GAP, (row + 0.5) * down), name, "black", font, anchor="lm")
        for column, panel in enumerate(panels):
            corner = (_LABEL_WIDTH + column * across, _GAP + row * down)
            sheet.paste(Image.fromarray(panel.repeat(zoom, 0).repeat(zoom, 1)), corner)
            draw.rectangle(
                (corner, (corner[0] + width * zoom, corner[1] + height * zoom)), None, "grey"
            )
    for (name, colour), (left, top) in zip(key.items(), places, strict=True):
        draw.rectangle((left, top, left + 16, top + 16), tuple(colour), "grey")
        draw.text((left + _LINE, top), name, "black", font)
    draw.text((_LABEL_WIDTH, y + _LINE), caption, "black", font)
    return sheet


def save_picture(picture: Image.Image, path: Path) -> None:
    with atomic_write(path) as file:
        picture.save(file, "PNG")
