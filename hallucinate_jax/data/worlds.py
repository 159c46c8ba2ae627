"""The kinds of data by the names that configs use."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from hallucinate_jax.data.dataset import Dataset
from hallucinate_jax.data.labels import LabelData
from hallucinate_jax.data.roads import RoadData
from hallucinate_jax.data.shapes import ShapeData
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.grid_files import read_tests
from hallucinate_jax.grids import Cases
from hallucinate_jax.label_sets import class_names

_WORLDS: dict[str, Any] = {"road": RoadData, "shape": ShapeData, "labels": LabelData}


def load_data(settings: Mapping[str, Any], seed: int) -> tuple[Dataset, dict[str, Cases]]:
    """The training data of a config's `data` section, and the cases to score afterwards.

    Those are the test cases or, without any, a validation share of the training data.
    """
    fields = dict(settings)
    world, test, share = (fields.pop(name) for name in ("world", "test", "validation_share"))
    classes = class_names(fields.pop("classes"))
    if world not in _WORLDS:
        raise InputError(f"data.world: {world!r} is not a world; use one of {list(_WORLDS)}")
    if set(fields) != {field.name for field in dataclasses.fields(_WORLDS[world])}:
        raise InputError(f"data.world: {world!r} needs other fields; use the config made for it")
    axes = _WORLDS[world].AXES
    if len(fields["shape"]) != len(axes):
        raise InputError(
            f"data.shape: {fields['shape']} is not {len(axes)}-D; give {','.join(axes)}"
        )
    for source in ("prior", "observed"):
        if fields.get(f"{source}_legend") and not fields[source]:
            raise InputError(f"data.{source}_legend is set, so --config.data.{source} is missing")
    tests = read_tests(test, len(classes), len(fields["shape"])) if test else {}
    dataset = _WORLDS[world](**fields).load(
        classes, 0 if test else share, np.random.default_rng(seed)
    )
    return dataset, tests or dataset.validation
