"""Model files, and the retrieval priors beside them. They are plain .npz and run no code."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import traverse_util

from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.arrays import write_arrays
from hallucinate_jax.formats.buckets import PathLike, as_path, fetched
from hallucinate_jax.formats.paths import atomic_write, reading, refuse_overwriting
from hallucinate_jax.label_sets import LabelSet
from hallucinate_jax.legends import Legend
from hallucinate_jax.methods.catalogue import build_method
from hallucinate_jax.methods.interface import Method, Variables

FORMAT_VERSION = 1
MODEL_FILE = "model.npz"
RETRIEVAL_FILE = "retrieval.npz"
BUNDLED = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("models/*.npz"))}
# A model may be passed on, so it does not tell where its maker's files are.
_PRIVATE = ("prior", "observed", "test", "classes")


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    """All that it takes to rebuild a model around its weights. A cell size of 0 is not known."""

    config: dict[str, Any]
    classes: tuple[str, ...]
    colours: tuple[str, ...]
    shape: tuple[int, ...]
    cell_size: float

    @classmethod
    def from_config(
        cls, config: Mapping[str, Any], labels: LabelSet, shape: tuple[int, ...], cell_size: float
    ) -> "ModelSpec":
        data = {name: value for name, value in config["data"].items() if name not in _PRIVATE}
        return cls({**config, "data": data}, *labels, shape, cell_size)

    @property
    def method(self) -> dict[str, Any]:
        return self.config["method"]

    @property
    def labels(self) -> LabelSet:
        return LabelSet(self.classes, self.colours)

    @property
    def works_on_blocks(self) -> bool:
        return self.config["data"]["world"] == "labels"

    def legend(self, text: str, option: str) -> Legend:
        """The legend of a user's input. Its errors recall the one used in training."""
        data = self.config["data"]
        used = data.get("observed_legend", data["prior_legend"])
        return Legend(len(self.classes), text, option, used and f"{used} (as in training)")

    def build(self) -> Method:
        return build_method(self.method, self.config["network"], len(self.classes))


class Retrieval(NamedTuple):
    """The priors [M, *space] of the retrieval fill, and how many of them vote."""

    prior: np.ndarray
    matches: int


def check_version(version: object) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"has format version {version}, and this release reads {FORMAT_VERSION}; "
            "upgrade hallucinate_jax"
        )


def model_file(source: PathLike) -> Path:
    """A workdir's model file, `source` itself if it is a file, or else the bundled model."""
    path = as_path(source)
    if path.is_file() or (path / MODEL_FILE).exists():
        return path if path.is_file() else path / MODEL_FILE
    # A workdir that has no model yet must not pass for the bundled model of its name.
    if str(source) in BUNDLED and not (path / "config.json").exists():
        return BUNDLED[str(source)]
    if path.exists():
        raise InputError(f"{source}: holds no {MODEL_FILE}; name a workdir that has been trained")
    raise InputError(
        f"{source}: no such workdir or model file; the bundled models are {', '.join(BUNDLED)}"
    )


def save_model(path: Path, spec: ModelSpec, variables: Variables) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(spec)})
    with atomic_write(path) as file:
        np.savez(file, header=header, **traverse_util.flatten_dict(variables, sep="/"))


def read_model(path: Path) -> tuple[ModelSpec, Variables]:
    with reading(path), fetched(path).open("rb") as file:
        arrays = np.load(file, allow_pickle=False)
        if isinstance(arrays, np.ndarray) or "header" not in arrays:
            raise InputError("is not a model; name a workdir or an exported file")
        header = json.loads(str(arrays["header"]), object_hook=_lists_as_tuples)
        check_version(header["format_version"])
        spec = ModelSpec(*(header[field.name] for field in dataclasses.fields(ModelSpec)))
        weights = {
            name: np.asarray(arrays[name], np.float32) for name in arrays if name != "header"
        }
    return spec, traverse_util.unflatten_dict(weights, sep="/")


def _lists_as_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}


def export(source: PathLike, output: Path, half: bool = False) -> None:
    """Writes a model as one file. `half` stores its kernels in 16 bits."""
    path = fetched(model_file(source))
    refuse_overwriting([path, *path.parent.glob(RETRIEVAL_FILE)], [output])
    spec, variables = read_model(path)

    def stored(weights: np.ndarray) -> np.ndarray:
        fits = weights.ndim > 1 and np.abs(weights).max() < np.finfo(np.float16).max
        return weights.astype(np.float16) if half and fits else weights

    save_model(output, spec, jax.tree.map(stored, variables))


def save_retrieval(path: Path, retrieval: Retrieval) -> None:
    cells = retrieval.prior.reshape(len(retrieval.prior), -1)
    planes = [
        np.packbits(cells & (1 << bit), axis=1)
        for bit in range(max(1, int(cells.max()).bit_length()))
    ]
    write_arrays(
        path, dict(bits=planes, shape=retrieval.prior.shape[1:], matches=retrieval.matches)
    )


def find_retrieval(model: Path) -> Retrieval | None:
    """The retrieval priors of the workdir that holds this model file, if there are any."""
    path = model.with_name(RETRIEVAL_FILE)
    if model.name != MODEL_FILE or not path.exists():
        return None
    with reading(path), np.load(fetched(path), allow_pickle=False) as arrays:
        shape = arrays["shape"]
        planes = (np.unpackbits(each, axis=1, count=math.prod(shape)) for each in arrays["bits"])
        prior: Any = sum(plane << bit for bit, plane in enumerate(planes))
        return Retrieval(prior.reshape(-1, *shape), int(arrays["matches"]))
