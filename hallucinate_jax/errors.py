"""The error that a user can put right."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """A bad file, array or setting. The message is one line that names it and the fix."""


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Puts the name of a file or field in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
