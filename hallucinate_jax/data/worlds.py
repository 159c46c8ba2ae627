"""The kinds of data by the names that configs use."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hallucinate_jax.data import streaming
from hallucinate_jax.data.custom import CustomData
from hallucinate_jax.data.labels import LabelData
from hallucinate_jax.data.roads import RoadData
from hallucinate_jax.data.shapes import ShapeData
from hallucinate_jax.data.survey import survey
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.buckets import fetched, is_remote
from hallucinate_jax.formats.cases import read_tests
from hallucinate_jax.formats.grid_files import PRIOR_KEYS
from hallucinate_jax.formats.streams import open_if_large
from hallucinate_jax.grids import Cases, Examples
from hallucinate_jax.label_sets import LabelSet, label_set
from hallucinate_jax.legends import Legend

_WORLDS: dict[str, Any] = {
    "road": RoadData,
    "shape": ShapeData,
    "labels": LabelData,
    "custom": CustomData,
}


class Data(NamedTuple):
    """What a run trains on, and scores afterwards: the test cases, or else a validation share."""

    examples: Examples
    cases: dict[str, Cases]
    labels: LabelSet
    cell_size: float


def load_data(settings: Mapping[str, Any], seed: int) -> Data:
    """The data that a config's `data` section describes."""
    fields = dict(settings)
    world, share = fields.pop("world"), fields.pop("validation_share")
    if world not in _WORLDS:
        raise InputError(f"data.world: {world!r} is not a world; use one of {list(_WORLDS)}")
    if set(fields) != {
        "classes",
        "test",
        *(each.name for each in dataclasses.fields(_WORLDS[world])),
    }:
        raise InputError(f"data.world: {world!r} needs other fields; use the config made for it")
    if (axes := _WORLDS[world].AXES) and len(fields["shape"]) != len(axes):
        raise InputError(
            f"data.shape: {fields['shape']} is not {len(axes)}-D; give {','.join(axes)}"
        )
    for source in ("prior", "observed"):
        if fields.get(f"{source}_legend") and not fields[source]:
            raise InputError(f"data.{source}_legend is set, so --config.data.{source} is missing")
    # Each path may be read several times.
    fields |= {
        name: str(fetched(fields[name]))
        for name in ("prior", "observed")
        if is_remote(fields.get(name, ""))
    }
    if stream := None if world == "labels" else open_if_large(fields["prior"], PRIOR_KEYS):
        fields["prior"] = streaming.sample(stream)
    fields = survey(fields) if world == "custom" else fields
    labels, test = label_set(fields.pop("classes")), fields.pop("test")
    tests = read_tests(test, len(labels.names), len(fields["shape"])) if test else {}
    share, rng = 0 if test else share, np.random.default_rng(seed)
    examples, validation = _WORLDS[world](**fields).load(labels.names, share, rng)
    if stream:
        legend = Legend(len(labels.names), fields["prior_legend"], "--config.data.prior_legend")
        examples = streaming.with_whole_prior(examples, stream, legend, share, rng)
    return Data(examples, tests or validation, labels, fields.get("cell_size", 0.0))
