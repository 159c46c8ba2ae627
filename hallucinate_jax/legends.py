"""Legends, which say what class each value in a file stands for."""

import dataclasses
import functools
import math

import numpy as np

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import UNKNOWN

_CITYSCAPES_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
ROS = "ros"
_CELLS_AT_ONCE = 2**22
_NAMED: dict[str, dict[int, int]] = {
    "ade20k": {0: UNKNOWN} | {value: value - 1 for value in range(1, 151)},
    "cityscapes": dict.fromkeys(range(34), UNKNOWN) | {v: i for i, v in enumerate(_CITYSCAPES_IDS)},
    "coco_ids": {0: UNKNOWN, 183: UNKNOWN} | {value: value - 1 for value in range(1, 183)},
    "road_paper": {0: 1, 1: 0, 2: 0, 3: 0, 4: UNKNOWN},
    # An OccupancyGrid's percentages, under map_server's usual thresholds.
    ROS: {-1: UNKNOWN, 100: 0} | {v: 1 if v < 20 else 0 if v > 65 else UNKNOWN for v in range(100)},
}
# What two-class files with these values most likely mean.
_LIKELY: dict[str, set[float]] = {
    "128=unknown,255=1": {0, 128, 255},
    "127=unknown,255=1": {0, 127, 255},
    "65535=1": {0, 65535},
    "0.5=unknown": {0, 0.5, 1},
    "-1=unknown": {-1, 0, 1},
    ROS: {-1, 0, 100},
    "205=unknown,254=1": {0, 205, 254},
}


@dataclasses.dataclass(frozen=True)
class Legend:
    """Says which class each file value stands for. Unlisted values keep their id.

    >>> Legend(2, "0=1,1=0,3=unknown").apply(np.array([0, 1, 3])).tolist()
    [1, 0, 255]

    Attributes:
        classes: The number of classes.
        text: Pairs such as `0=1,1=0,3=unknown`, or the name of a known legend.
        option: How the user passes this legend, for error messages.
        example: A likely legend to suggest in them.
    """

    classes: int
    text: str = ""
    option: str = ""
    example: str = ""

    def __post_init__(self) -> None:
        self.pairs()

    def pairs(self) -> dict[float, int]:
        pairs: dict[float, int] = dict(_NAMED.get(self.text, {}).items())
        if needed := max(set(pairs.values()) - {UNKNOWN}, default=0):
            if needed >= self.classes:
                raise InputError(
                    f"{self.option}: {self.text} has {needed + 1} classes, not {self.classes}"
                )
            return pairs
        for entry in filter(str.strip, self.text.split(",")):
            try:
                source, target = (part.strip() for part in entry.split("="))
                value, label = float(source), UNKNOWN if target == "unknown" else int(target)
            except ValueError:
                raise InputError(
                    f"{self.option}: {entry!r} is not VALUE=CLASS; write it like "
                    f"0=1,1=0,3=unknown, or name one of {', '.join(_NAMED)}"
                ) from None
            if label != UNKNOWN and not 0 <= label < self.classes:
                raise InputError(f"{self.option}: {entry!r} names no class; use {self._allowed}")
            if pairs.setdefault(value, label) != label:
                raise InputError(f"{self.option}: the value {source} is listed twice; keep one")
        return pairs

    def apply(self, values: np.ndarray) -> np.ndarray:
        """The class ids of `values`, or an InputError listing the values that have none."""
        if values.dtype.kind not in "buif":
            raise InputError(f"holds {values.dtype} values; a grid holds numbers")
        if values.dtype.itemsize == 1:
            # Translating bytes is several times faster than indexing, and drops the strays.
            mapped = bytearray(values.ravel().data).translate(*_byte_tables(self, values.dtype))
            if len(mapped) == values.size:
                return np.frombuffer(mapped, np.uint8).reshape(values.shape)
        distinct = np.unique(values)
        labels = self._lookup(distinct)
        if (labels < 0).any():
            strays = distinct[labels < 0]
            likely = [text for text, usual in _LIKELY.items() if set(distinct.tolist()) <= usual]
            example = (
                next(iter(likely * (self.classes == 2)), self.example) or f"{strays[0]:g}=unknown"
            )
            fix = (
                f"say what they mean with {self.option}, such as {example}"
                if self.option
                else "convert them first"
            )
            raise InputError(
                f"found the values {listed(distinct)}, but {listed(strays)} "
                f"{'is' if len(strays) == 1 else 'are'} not {self._allowed}; {fix}"
            )
        parts = np.array_split(values.ravel(), 1 + values.size // _CELLS_AT_ONCE)
        grids = [labels.astype(np.uint8)[distinct.searchsorted(part)] for part in parts]
        return np.concatenate(grids).reshape(values.shape)

    def restore(self, grids: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Class ids back in the terms of the `values` that they were completed from.

        A cell keeps its value unless its class changed; then it takes that class's first value.
        """
        changed = grids != self.apply(values)
        candidates = np.array([*self.pairs(), *range(self.classes)])
        labels, restored = self._lookup(candidates), values.copy()
        for label in np.unique(grids[changed]):
            if label not in labels:
                raise InputError(f"{self.option} gives class {label} no value; add VALUE={label}")
            restored[changed & (grids == label)] = candidates[labels == label][0]
        return restored

    def recolour(self, colours: np.ndarray) -> np.ndarray:
        """A palette [256, 3] by file value as one by class, each in its first value's colour."""
        recoloured, values = colours.copy(), np.array([*self.pairs(), *range(256)])
        for value, label in zip(values[::-1], self._lookup(values)[::-1], strict=True):
            if label >= 0 and value in range(256):
                recoloured[label] = colours[int(value)]
        return recoloured

    @property
    def _allowed(self) -> str:
        return f"a class from 0 to {self.classes - 1} or unknown ({UNKNOWN})"

    def _lookup(self, values: np.ndarray) -> np.ndarray:
        """The class of each value, or -1."""
        values = values.astype(np.float32)
        keeps_id = np.isin(values, [*range(self.classes), UNKNOWN])
        labels = np.where(keeps_id, values, -1).astype(int)
        for value, label in self.pairs().items():
            labels[np.isnan(values) if math.isnan(value) else values == value] = label
        return labels


@functools.lru_cache
def _byte_tables(legend: Legend, dtype: np.dtype) -> tuple[bytes, bytes]:
    """The class of each one-byte value, and the values that have none."""
    values = np.arange(256, dtype=np.uint8)
    labels = legend._lookup(values.view(dtype))
    return labels.astype(np.uint8).tobytes(), values[labels < 0].tobytes()


def listed(values: np.ndarray, most: int = 16) -> str:
    text = ", ".join(f"{value:g}" for value in values[:most].astype(float))
    return text if len(values) <= most else f"{text} and {len(values) - most} more"
