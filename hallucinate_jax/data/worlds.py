"""The kinds of data by the names that configs use."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hallucinate_jax.data.dataset import Dataset
from hallucinate_jax.data.roads import RoadData
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.grid_files import read_cases
from hallucinate_jax.grids import Cases

_WORLDS: dict[str, Any] = {"road": RoadData}


def load_data(settings: Mapping[str, Any], seed: int) -> tuple[Dataset, dict[str, Cases]]:
    """The training data of a config's `data` section, and the cases to score afterwards.

    Those are the test cases or, without any, a validation share of the training data.
    """
    fields = dict(settings)
    world, test, share = (fields.pop(name) for name in ("world", "test", "validation_share"))
    classes = len(fields.pop("classes"))
    if world not in _WORLDS:
        raise InputError(f"data.world: {world!r} is not a world; use one of {list(_WORLDS)}")
    if len(fields["shape"]) != 2:
        raise InputError(f"data.shape: {fields['shape']} is not 2-D; give rows,columns")
    tests = {"test": read_cases(test, classes, len(fields["shape"]))} if test else {}
    dataset = _WORLDS[world](**fields).load(
        classes, 0 if test else share, np.random.default_rng(seed)
    )
    return dataset, tests or dataset.validation
