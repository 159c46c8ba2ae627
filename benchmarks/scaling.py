"""Ten times the priors, grids or map area, beside the smaller job."""

import functools
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from benchmarks import preselection
from benchmarks.complete import bundled, random_grids
from benchmarks.timing import Contender, our_command, race


def main(scratch: Path, only: str) -> None:
    output = scratch / "output"

    def files(count: int, side: int) -> Contender:
        folder = scratch / f"{count} of {side}"
        folder.mkdir()
        for index, grid in enumerate(random_grids(count, side, side)):
            Image.fromarray(grid).save(folder / f"{index}.png")
        return our_command("complete", "road", folder, f"--output={output}", clear=[output])

    def training(priors: int) -> Contender:
        fields = f"data.prior_count={priors} method.preselect_from={priors} train.steps=10"
        flags = (f"--config.{field}" for field in [*fields.split(), "data.validation_share=0"])
        arguments = "--config=configs/road.py", f"--workdir={output}", *flags
        return our_command(*arguments, clear=[output])

    jobs: dict[str, tuple[Callable[[int], Contender], tuple[int, int]]] = {
        "Pre-selection for 2,975 grids, by priors": (
            lambda n: functools.partial(preselection.ours, 2975, n, 64),
            (150_000, 15_000),
        ),
        "A run of 10 steps, by priors": (training, (150_000, 15_000)),
        "Model.complete, by grids of 64x64": (
            lambda n: functools.partial(bundled, "road", n, 64, 64),
            (10_000, 1_000),
        ),
        "The complete command, by files of 64x64": (lambda n: files(n, 64), (5_000, 500)),
        "Model.complete, by a map's side": (
            lambda n: functools.partial(bundled, "road", n, n),
            (3_162, 1_000),
        ),
        "The complete command, by a map's side": (lambda n: files(1, n), (4_096, 1_295)),
    }
    for title, (contender, sizes) in jobs.items():
        if only in title:
            race(title, {f"{size:,}": contender(size) for size in sizes}, limit=11, rounds=3)
