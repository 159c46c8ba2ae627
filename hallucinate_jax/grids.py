"""Grids: uint8 arrays of class ids, with 255 for unknown, and legends that produce them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hallucinate_jax.errors import InputError

UNKNOWN = 255


class Cases(NamedTuple):
    """Partial grids and their answers, each [N, *space]. The truth may be partial too."""

    observed: np.ndarray
    truth: np.ndarray
    synthetic: bool = False

    @property
    def hidden(self) -> np.ndarray:
        return (self.observed == UNKNOWN) & (self.truth != UNKNOWN)


class Examples(NamedTuple):
    """Unpaired training grids, each [N, *space], and perhaps a simulated scan of each prior."""

    prior: np.ndarray
    observed: np.ndarray
    prior_scans: np.ndarray | None = None


def format_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "a single number"


@dataclasses.dataclass(frozen=True)
class Legend:
    """Says which class each file value stands for. Unlisted values keep their id.

    >>> Legend(2, "0=1,1=0,3=unknown").apply(np.array([0, 1, 3])).tolist()
    [1, 0, 255]

    Attributes:
        classes: The number of classes.
        text: Pairs such as `0=1,1=0,3=unknown`.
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
        pairs: dict[float, int] = {}
        for entry in filter(str.strip, self.text.split(",")):
            try:
                source, target = (part.strip() for part in entry.split("="))
                value, label = float(source), UNKNOWN if target == "unknown" else int(target)
            except ValueError:
                raise InputError(
                    f"{self.option}: {entry!r} is not VALUE=CLASS; write it like 0=1,1=0,3=unknown"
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
            table = self._lookup(np.arange(256, dtype=np.uint8).view(values.dtype))
            found = np.zeros(256, bool)
            found[values.view(np.uint8)] = True
            if (table[found] >= 0).all():
                return table.astype(np.uint8)[values.view(np.uint8)]
        distinct, inverse = np.unique(values, return_inverse=True)
        labels = self._lookup(distinct)
        if (labels < 0).any():
            strays = distinct[labels < 0]
            example = self.example or f"{strays[0]:g}=unknown"
            fix = (
                f"say what they mean with {self.option}, such as {example}"
                if self.option
                else "convert them first"
            )
            raise InputError(
                f"found the values {_listed(distinct)}, but {_listed(strays)} "
                f"{'is' if len(strays) == 1 else 'are'} not {self._allowed}; {fix}"
            )
        return labels.astype(np.uint8)[inverse].reshape(values.shape)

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


def _listed(values: np.ndarray, most: int = 16) -> str:
    text = ", ".join(f"{value:g}" for value in values[:most].astype(float))
    return text if len(values) <= most else f"{text} and {len(values) - most} more"


def as_batch(grids: np.ndarray, rank: int) -> np.ndarray:
    """One grid or a stack of grids with `rank` spatial axes, as [N, *space]."""
    if grids.ndim not in (rank, rank + 1) or not grids.size:
        raise InputError(
            f"has shape {format_shape(grids.shape)}; expected a {rank}-D grid or a stack of them"
        )
    return grids.reshape(-1, *grids.shape[-rank:])


def fill_unknown(observed: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The observed grids, with the guess wherever they are unknown."""
    return np.where(observed == UNKNOWN, guess, observed).astype(np.uint8)
