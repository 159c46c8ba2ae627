"""ROS map_server maps: a YAML file beside an image. Free is class 1 and occupied class 0."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from PIL import Image

from hallucinate_jax.errors import InputError, about
from hallucinate_jax.formats.images import open_image
from hallucinate_jax.formats.paths import atomic_write, reading, write_text
from hallucinate_jax.grids import UNKNOWN

OCCUPIED, FREE = 0, 1
YAML_SUFFIXES = (".yaml", ".yml")
_SAVERS_UNKNOWN = 205
_USUAL: dict[str, Any] = dict(
    origin=[0.0, 0.0, 0.0], negate=0, occupied_thresh=0.65, free_thresh=0.196
)
_LARGEST_YAML = 2**20


class RosMap(NamedTuple):
    """The YAML's fields and, for a map that was read, its image's path and pixels."""

    fields: dict[str, Any]
    image: Path = Path("map.pgm")
    pixels: np.ndarray | None = None

    @property
    def resolution(self) -> float:
        return float(self.fields["resolution"])

    def classes(self, pixels: np.ndarray) -> np.ndarray:
        """The classes of grey pixels [H, W, 1], or of those with opacity [H, W, 2]."""
        fields, grey = _USUAL | self.fields, np.arange(256)
        mode = str(fields.get("mode", "trinary")).lower()
        if mode not in ("trinary", "scale", "raw"):
            raise InputError(f"mode: {mode!r} is not trinary, scale or raw")
        occupancy = grey / 255 if int(fields["negate"]) else 1 - grey / 255
        if mode == "raw":
            occupancy = np.where(grey <= 100, grey / 100, np.nan)
        table = np.full(256, UNKNOWN, np.uint8)
        table[occupancy < float(fields["free_thresh"])] = FREE
        table[occupancy > float(fields["occupied_thresh"])] = OCCUPIED
        if mode != "raw" and not int(fields["negate"]):
            # Many savers wrote a free_thresh under which their own unknown would read as free.
            table[_SAVERS_UNKNOWN] = UNKNOWN
        grid = table[pixels[..., 0]]
        return np.where(pixels[..., 1] < 255, UNKNOWN, grid) if pixels.shape[-1] > 1 else grid


def new_map(resolution: float) -> RosMap:
    return RosMap({"resolution": resolution, **_USUAL})


def _map_fields(path: Path) -> dict[str, Any] | None:
    """The fields of a YAML file, if they are a map's."""
    fields = yaml.safe_load(path.read_bytes()) if path.stat().st_size <= _LARGEST_YAML else None
    return fields if isinstance(fields, dict) and {"image", "resolution"} <= set(fields) else None


def image_of(path: Path) -> Path | None:
    """The image that a YAML file names, or None if it is some other kind of YAML."""
    with reading(path):
        if path.stat().st_size > _LARGEST_YAML:
            return None
        # Other programs' YAML may not parse. UTF-16 has a zero byte beside each letter.
        if b"resolution" not in path.read_bytes().replace(b"\0", b""):
            return None
        fields = _map_fields(path)
    return path.parent / str(fields["image"]) if fields else None


def read_map(path: Path) -> tuple[np.ndarray, RosMap]:
    if not (fields := _map_fields(path)):
        raise InputError("is not a ROS map; that has the fields `image` and `resolution`")
    for name in ("resolution", "negate", "occupied_thresh", "free_thresh"):
        try:
            float(fields.get(name, 0))
        except (TypeError, ValueError):
            raise InputError(f"{name}: {fields[name]!r} is not a number") from None
    ros = RosMap(fields, path.parent / str(fields["image"]))
    if not 0 < ros.resolution < math.inf:
        raise InputError(f"resolution: {ros.resolution} must be above 0, in metres for a cell")
    if not ros.image.is_file():
        raise InputError(
            f"names the image {ros.image}, which does not exist; mend its `image` field"
        )
    with about(ros.image.name):
        pixels = _grey_pixels(open_image(ros.image))
    return ros.classes(pixels), ros._replace(pixels=pixels)


def _grey_pixels(image: Image.Image) -> np.ndarray:
    """As map_server sees them: the mean of the colours, then any opacity below full."""
    if image.mode.startswith("I"):
        return (np.asarray(image) >> 8).astype(np.uint8)[..., None]
    if image.mode == "L" and not image.has_transparency_data:
        return np.asarray(image)[..., None]
    rgba = np.asarray(image.convert("RGBA"))
    grey = (rgba[..., :3].sum(axis=-1, dtype=np.uint16) // 3).astype(np.uint8)
    return np.stack([grey, rgba[..., 3]], axis=-1)[..., : 1 + (rgba[..., 3].min() < 255)]


def image_path(path: Path, ros: RosMap) -> Path:
    """Where the image of a map written to `path` goes."""
    return path.with_suffix(ros.image.suffix.lower())


def write_map(path: Path, grid: np.ndarray, ros: RosMap) -> None:
    """Writes the YAML and its image. A pixel changes only if its class does."""
    if grid[grid != UNKNOWN].max(initial=0) > FREE:
        raise InputError("a ROS map holds two classes; name a .png, .npy or .npz file instead")
    fields, pixels = dict(ros.fields), ros.pixels
    if pixels is None:
        pixels = np.full((*grid.shape, 1), _SAVERS_UNKNOWN, np.uint8)
    changed, pixels = grid != ros.classes(pixels), pixels.copy()
    raw, negate = str(fields.get("mode")).lower() == "raw", int(fields.get("negate", 0))
    shades = (100, 0) if raw else (255, 0) if negate else (0, 254)
    for label, shade in enumerate(shades):
        pixels[changed & (grid == label)] = (shade, 255)[: pixels.shape[-1]]
    if not (raw or negate):
        # Or map_server would load the cells that are still unknown as free.
        limit = _USUAL["free_thresh"]
        fields["free_thresh"] = min(float(fields.get("free_thresh", limit)), limit)

    target = image_path(path, ros)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    with atomic_write(target) as file:
        image.save(file, Image.registered_extensions()[target.suffix])
    fields = {"image": None} | fields | {"image": target.name}
    write_text(
        path, yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True)
    )
