"""The files of a workdir that inference reads. They are plain .npz and run no code."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util

from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.grid_files import reading
from hallucinate_jax.formats.paths import atomic_write
from hallucinate_jax.grids import Legend
from hallucinate_jax.label_sets import class_names
from hallucinate_jax.methods.catalogue import build_method
from hallucinate_jax.methods.interface import Method, Variables

FORMAT_VERSION = 1
MODEL_FILE = "model.npz"
RETRIEVAL_FILE = "retrieval.npz"


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    """All that it takes to rebuild a model around its weights."""

    world: str
    classes: tuple[str, ...]
    shape: tuple[int, ...]
    method: dict[str, Any]
    network: dict[str, Any]
    training_legend: str = ""

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "ModelSpec":
        data = config["data"]
        sections = dict(config["method"]), dict(config["network"])
        legend = data.get("observed_legend", data["prior_legend"])
        return cls(
            data["world"], class_names(data["classes"]), tuple(data["shape"]), *sections, legend
        )

    def legend(self, text: str, option: str) -> Legend:
        """The legend of a user's input. Its errors recall the one used in training."""
        example = self.training_legend and f"{self.training_legend} (as in training)"
        return Legend(len(self.classes), text, option, example)

    def build(self) -> Method:
        return build_method(self.method, self.network, len(self.classes))


class Retrieval(NamedTuple):
    """The two-class priors [M, *space] of the retrieval fill, and how many it averages."""

    prior: np.ndarray
    matches: int


def check_version(version: object) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"has format version {version}, and this release reads {FORMAT_VERSION}; "
            "upgrade hallucinate_jax"
        )


def save_model(path: Path, spec: ModelSpec, variables: Variables) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(spec)})
    with atomic_write(path) as file:
        np.savez(file, header=header, **traverse_util.flatten_dict(variables, sep="/"))


def read_model(path: Path) -> tuple[ModelSpec, Variables]:
    with reading(path), path.open("rb") as file:
        arrays = np.load(file, allow_pickle=False)
        if isinstance(arrays, np.ndarray) or "header" not in arrays:
            raise InputError(f"is not a model; name a workdir or its {MODEL_FILE}")
        header = json.loads(str(arrays["header"]), object_hook=_lists_as_tuples)
        check_version(header.pop("format_version"))
        weights = {name: arrays[name] for name in arrays if name != "header"}
    return ModelSpec(**header), traverse_util.unflatten_dict(weights, sep="/")


def _lists_as_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}


def save_retrieval(path: Path, retrieval: Retrieval) -> None:
    bits = np.packbits(retrieval.prior.reshape(len(retrieval.prior), -1), axis=1)
    with atomic_write(path) as file:
        np.savez(file, bits=bits, shape=retrieval.prior.shape[1:], matches=retrieval.matches)


def find_retrieval(model: Path) -> Retrieval | None:
    """The retrieval priors of a workdir, or those beside a model file, if there are any."""
    path = (model if model.is_dir() else model.parent) / RETRIEVAL_FILE
    if not path.exists():
        return None
    with reading(path), np.load(path, allow_pickle=False) as arrays:
        shape = arrays["shape"]
        prior = np.unpackbits(arrays["bits"], axis=1, count=math.prod(shape))
        return Retrieval(prior.reshape(-1, *shape), int(arrays["matches"]))
