"""The error that a user can put right."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any


class InputError(ValueError):
    """A bad file, array or setting. The message is one line that names it and the fix."""


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Puts the name of a file or field in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def optional_module(name: str, extra: str) -> Any:
    """Imports a library that only one of the package's extras installs."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            f"this needs {error.name or name}; in a clone, run pip install '.[{extra}]'"
        ) from None
