"""Loading a config file, overriding its fields, and checking their values."""

import difflib
import importlib.resources
import math
import runpy
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from hallucinate_jax.errors import InputError, about

_Rule = tuple[str, Callable[[Any], bool]]
_POSITIVE: _Rule = ("above 0", lambda value: value > 0)
_SHARE: _Rule = ("from 0 to 1", lambda value: 0 <= value <= 1)
_NOT_NEGATIVE: _Rule = ("0 or more", lambda value: 0 <= value < math.inf)
# Whole numbers count something and are positive; other numbers are at least 0; `*_share`
# fields lie between 0 and 1. These fields are the exceptions.
_RULES: dict[str, _Rule] = {
    "seed": ("from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32),
    "data.validation_share": ("from 0 to 0.5", lambda value: 0 <= value <= 0.5),
    "method.noise": _SHARE,
    "method.prior_share": ("between 0 and 1", lambda value: 0 < value < 1),
    "method.strided": _NOT_NEGATIVE,
    "train.momentum": ("from 0 to below 1", lambda value: 0 <= value < 1),
    "network.skips": _NOT_NEGATIVE,
}
# The items of an empty list are text, but for these.
_WHEN_EMPTY = {"data.shape": (64,)}


def load_config(name: str, overrides: Mapping[str, str] | None = None) -> ConfigDict:
    """Runs `FILE[:VARIANT]` and sets fields from text, as `--config.FIELD=VALUE` does.

    `configs/NAME.py` means the bundled config of that name, unless such a file exists.

    >>> load_config("configs/road.py:paper", {"train.steps": "100"}).train.steps
    100
    """
    config: ConfigDict = call_config_file(name, "get_config", "configs").lock()
    fields = dict(flatten(config.to_dict()))
    for field, text in (overrides or {}).items():
        if field not in fields:
            closest = difflib.get_close_matches(field, fields, n=1, cutoff=0)[0]
            raise InputError(f"--config.{field}: no such field; did you mean --config.{closest}?")
        with about(f"--config.{field}"):
            like = fields[field] or _WHEN_EMPTY.get(field, fields[field])
            config.update_from_flattened_dict({field: _parse(text, like)})
    return config


def call_config_file(name: str, function: str, bundled_in: str) -> Any:
    """What the `function` of `FILE[:VARIANT]` returns for that variant."""
    file, separator, variant = name.partition(".py:")
    path = _find(Path(file + ".py" if separator else name), bundled_in)
    with about(path.name):
        namespace = runpy.run_path(str(path))
        if function not in namespace:
            raise InputError(f"such a file defines {function}(variant)")
        return namespace[function](*filter(None, [variant]))


def _find(path: Path, bundled_in: str) -> Path:
    if path.suffix == ".py" and path.expanduser().is_file():
        return path.expanduser()
    package = f"hallucinate_jax.{bundled_in.replace('/', '.')}"
    files = sorted(Path(str(importlib.resources.files(package))).glob("[!_]*.py"))
    bundled = {f"{bundled_in}/{file.name}": file for file in files}
    if path.as_posix() not in bundled:
        raise InputError(f"{path}: no such config; name a .py file or one of {', '.join(bundled)}")
    return bundled[path.as_posix()]


def _parse(text: str, current: Any) -> Any:
    """`text` as a value of the same type as `current`."""
    if isinstance(current, tuple):
        items = filter(str.strip, text.strip("()[] ").split(","))
        return tuple(_parse(item.strip(" '\""), current[0] if current else "") for item in items)
    if isinstance(current, bool):
        if text.lower() not in ("true", "false"):
            raise InputError(f"{text!r} is neither true nor false")
        return text.lower() == "true"
    try:
        return type(current)(text)
    except ValueError:
        kind = "a whole number" if isinstance(current, int) else "a number"
        raise InputError(f"{text!r} is not {kind}; give one, such as {current}") from None


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field of a nested config, with its dotted name."""
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def check_config(config: Mapping[str, Any]) -> None:
    """Raises an InputError for the first number that is out of its range."""
    for field, value in flatten(config):
        for item in value if isinstance(value, tuple | list) else [value]:
            if isinstance(item, bool) or not isinstance(item, int | float):
                continue
            usual = _POSITIVE if isinstance(item, int) else _NOT_NEGATIVE
            allowed, holds = _RULES.get(field, _SHARE if field.endswith("_share") else usual)
            if not holds(item):
                raise InputError(f"--config.{field}: {item} is out of range; it must be {allowed}")
