"""The methods by the names that configs and saved models use."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from hallucinate_jax.errors import InputError
from hallucinate_jax.methods.gan import Gan
from hallucinate_jax.methods.interface import Method
from hallucinate_jax.methods.masked import Masked
from hallucinate_jax.methods.quadro import Quadro
from hallucinate_jax.methods.three_pair import ThreePair
from hallucinate_jax.methods.two_step import Aml, TwoStep

_METHODS: dict[str, Any] = {
    "three_pair": ThreePair,
    "gan": Gan,
    "aml": Aml,
    "two_step": TwoStep,
    "quadro": Quadro,
    "masked": Masked,
}


def build_method(settings: Mapping[str, Any], network: Mapping[str, Any], classes: int) -> Method:
    """The method that a config's `method` and `network` sections describe."""
    fields = dict(settings)
    name = fields.pop("name")
    if name not in _METHODS:
        raise InputError(f"method.name: {name!r} is not a method; use one of {list(_METHODS)}")
    if set(fields) != {field.name for field in dataclasses.fields(_METHODS[name])}:
        raise InputError(f"method.name: {name!r} needs other fields; use the config made for it")
    return _METHODS[name](**fields).build(network, classes)
