"""What the commands share."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from hallucinate_jax.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, usage: str | None = None) -> None:
        name = f"hallucinate-jax {command}".strip()
        super().__init__(name, usage, description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def path(text: str) -> Path:
    return Path(text).expanduser()


def print_tables(comparisons: Mapping[str, Any]) -> None:
    print("\n\n".join(comparison.table(name) for name, comparison in comparisons.items()))


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
