"""PNG files whose pixels are class values."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from hallucinate_jax.errors import InputError


def read_png(path: Path) -> tuple[np.ndarray, list[int] | None]:
    """The pixel values, which are the indices of a palette image, and its palette."""
    with Image.open(path, formats=["PNG"]) as image:
        values, palette = np.asarray(image), image.getpalette()
        if "A" in image.getbands():
            if (values[..., -1] != 255).any():
                raise InputError("has transparent pixels; save it with a value for unknown cells")
            values = values[..., :-1]
    if values.dtype == bool:
        return values.astype(np.uint8), None
    if values.ndim == 3:
        if (values != values[..., :1]).any():
            raise InputError("is a colour picture; save the class ids as a grey or indexed PNG")
        values = values[..., 0]
    return values, palette


def write_png(file: BinaryIO, grid: np.ndarray, palette: list[int] | None) -> None:
    image = Image.fromarray(grid)
    if palette:
        # Pillow drops the bits that a short palette does not need.
        image.putpalette(palette + [0] * (3 * 256 - len(palette)))
    image.save(file, "PNG")
