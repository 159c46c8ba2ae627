"""Whole commands that have little to do, beside importing JAX alone."""

import functools
import os
from pathlib import Path

from PIL import Image

from benchmarks.complete import random_grids
from benchmarks.timing import Contender, command, our_command, race


def main(scratch: Path, only: str) -> None:
    importing = functools.partial(command, "-c", "import jax")
    contenders: dict[str, Contender] = {"ours": our_command("--help"), "importing JAX": importing}
    race("hallucinate-jax --help", contenders, limit=0.5)

    Image.fromarray(random_grids(64, 64)).save(scratch / "grid.png")
    arguments = "complete", "road", scratch / "grid.png", f"--output={scratch / 'out.png'}"
    contenders = {
        "ours, the second time": our_command(*arguments),
        "importing JAX": importing,
        "ours, the first time": our_command(*arguments, clear=[Path(os.environ["XDG_CACHE_HOME"])]),
    }
    race("hallucinate-jax complete road, on one file", contenders, limit=3)
