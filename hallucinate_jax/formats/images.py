"""PNG and PGM files whose pixels are class values."""

import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin, PpmImagePlugin

from hallucinate_jax.errors import InputError
from hallucinate_jax.grids import check_size

# Opening by class passes over Pillow's own size limit, which is below a city map.
_KINDS = {".png": PngImagePlugin.PngImageFile, ".pgm": PpmImagePlugin.PpmImageFile}
IMAGE_SUFFIXES = tuple(_KINDS)


class ImageStyle(NamedTuple):
    """How an image stores its values: Pillow's mode, and the palette of an indexed one."""

    mode: str = "L"
    palette: list[int] | None = None


def open_image(path: Path) -> Image.Image:
    """A loaded image, whose size was checked first."""
    if path.suffix.lower() not in _KINDS:
        raise InputError(f"{path.name} is not a {' or '.join(_KINDS)} file; convert it to one")
    with _KINDS[path.suffix.lower()](path) as image:
        check_size(image.size[::-1])
        # Pillow would keep only the high byte, which is 0 for every class id.
        if any(re.match(r"(LA|RGBA?);16", str(tile[3])) for tile in image.tile):
            raise InputError("has 16 bits in each of several channels; save it as plain grey")
        image.load()
        return image


def read_image(path: Path) -> tuple[np.ndarray, ImageStyle]:
    """The pixel values, which are the indices of a palette image, and how they were stored."""
    image = open_image(path)
    values, style = np.asarray(image), ImageStyle(image.mode, image.getpalette())
    if "A" in image.getbands():
        if (values[..., -1] != 255).any():
            raise InputError("has transparent pixels; save it with a value for unknown cells")
        values = values[..., :-1]
    if values.dtype == bool:
        return values.astype(np.uint8), style
    if values.ndim == 3:
        if (values != values[..., :1]).any():
            raise InputError(
                "is a colour picture; turn it into class ids with `hallucinate-jax prepare labels`"
            )
        values = values[..., 0]
    return values, style


def write_image(file: BinaryIO, suffix: str, values: np.ndarray, style: ImageStyle) -> None:
    """Writes in this style, or in 8-bit grey where a 1-bit image cannot hold the values."""
    dtype = np.uint16 if style.mode.startswith("I") else np.uint8
    if not np.can_cast(values.dtype, dtype) and (values != values.astype(dtype)).any():
        raise InputError("an image cannot hold the input's own values; name a .npy or .npz file")
    one_bit = style.mode == "1" and values.max() <= 1
    image = Image.fromarray(values.astype(bool if one_bit else dtype, copy=False))
    if suffix == ".png" and style.palette:
        # Pillow drops the bits that a short palette does not need.
        image.putpalette(style.palette + [0] * (3 * 256 - len(style.palette)))
    elif suffix == ".png" and style.mode in ("LA", "RGB", "RGBA"):
        image = image.convert(style.mode)
    image.save(file, _KINDS[suffix].format)
