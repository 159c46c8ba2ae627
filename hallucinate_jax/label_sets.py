"""Class names, by id, and their colours.

A classes file has a line for each class: its name, and perhaps ` #rrggbb`. Those in
`label_tables/` hold the classes of Cityscapes (Cordts et al.), COCO-Stuff (Caesar, Uijlings and
Ferrari), ADE20K (Zhou et al.) and, as `street`, SegNet's grouping of CamVid (Brostow et al.).
"""

import colorsys
import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ImageColor

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import UNKNOWN

CLASSES_FILE = "classes.txt"
_TABLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("label_tables/*.txt"))}
_GOLDEN_RATIO = 0.618034


class LabelSet(NamedTuple):
    """Each class's name and, where one is laid down, its `#rrggbb`."""

    names: tuple[str, ...]
    colours: tuple[str, ...] = ()

    def text(self) -> str:
        colours = self.colours or [""] * len(self.names)
        lines = (f"{name} {colour}" for name, colour in zip(self.names, colours, strict=True))
        return "".join(f"{line.strip()}\n" for line in lines)

    def palette(self) -> np.ndarray:
        """A colour for each grid value: [256, 3]."""
        colours = np.zeros((256, 3), np.uint8)
        for label in range(len(self.names)):
            # Three cycles of unrelated lengths, so that close hues differ in shade.
            saturation, value = 0.3 + 0.16 * (label * 2 % 5), 250 - 22 * (label * 3 % 7)
            colours[label] = colorsys.hsv_to_rgb(label * _GOLDEN_RATIO % 1, saturation, value)
        if len(self.names) == 2 and not any(self.colours):
            colours[[0, 1, UNKNOWN]] = (38, 50, 66), (246, 243, 234), (140, 160, 205)
        for label, colour in enumerate(self.colours):
            colours[label] = ImageColor.getrgb(colour) if colour else colours[label]
        return colours


def label_set(field: Sequence[str]) -> LabelSet:
    """What a `data.classes` field names: classes, their number, a known set or a classes file.

    >>> label_set(["3"]).names, label_set(["cityscapes"]).names[:2]
    (('0', '1', '2'), ('road', 'sidewalk'))
    """
    found = LabelSet(tuple(field))
    if len(field) == 1 and field[0].isdecimal() and int(field[0]) <= UNKNOWN:
        found = LabelSet(tuple(map(str, range(int(field[0])))))
    elif len(field) == 1 and (field[0] in _TABLES or field[0].lower().endswith(".txt")):
        found = _read(_TABLES.get(field[0], Path(field[0]).expanduser()))
    if not 2 <= len(set(found.names)) == len(found.names) <= UNKNOWN:
        raise InputError(
            f"data.classes: give 2 to {UNKNOWN} different names, their number, a {CLASSES_FILE} "
            f"or one of {', '.join(_TABLES)}"
        )
    return found


def _read(path: Path) -> LabelSet:
    try:
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as that") from None
    entries = [re.split(r"\s+(?=#[0-9a-fA-F]{6}$)", line.strip()) for line in lines]
    if [""] in entries:
        raise InputError(f"{path}: line {entries.index(['']) + 1} is empty; each line is one class")
    return LabelSet(tuple(each[0] for each in entries), tuple("".join(e[1:]) for e in entries))


def class_ids(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The id of each name among `classes`."""
    names = [names] if isinstance(names, str) else names
    for name in set(names) - set(classes):
        closest = difflib.get_close_matches(str(name), classes, n=12, cutoff=0)
        raise InputError(f"{name!r} is not a class; the closest names are {', '.join(closest)}")
    return [classes.index(name) for name in names]
