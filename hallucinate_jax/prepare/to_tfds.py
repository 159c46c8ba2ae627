"""Prepared grids as a TensorFlow Dataset."""

import re
from pathlib import Path

from hallucinate_jax.formats import tfds
from hallucinate_jax.formats.arrays import array_names
from hallucinate_jax.formats.cases import read_tests
from hallucinate_jax.formats.grid_files import OBSERVED_KEYS, PRIOR_KEYS, read_stack
from hallucinate_jax.grids import UNKNOWN, format_shape
from hallucinate_jax.legends import Legend
from hallucinate_jax.prepare.output import new_folder


def write(source: str, output: Path, legend: str = "", rank: int | None = None) -> str:
    """A test file gives the features `observed` and `truth`; other grids give `grids`."""
    with new_folder(output) as folder:
        if {"observed", "truth"} <= array_names(Path(source).expanduser()) and not legend:
            cases = read_tests(source, UNKNOWN, rank)["test"]
            features = {"observed": cases.observed, "truth": cases.truth}
        else:
            meaning = Legend(UNKNOWN, legend, "--legend")
            features = {"grids": read_stack(source, meaning, rank, (*OBSERVED_KEYS, *PRIOR_KEYS))}
        # TFDS allows few characters in a name.
        name = "_".join(re.findall("[a-z][a-z0-9]*", output.resolve().name.lower())) or "grids"
        tfds.write_dataset(folder, name, features)
    first, grids = next(iter(features.items()))
    return (
        f"Wrote {len(grids)} examples of {format_shape(grids.shape[1:])} to {output / name}.\n"
        f"Name them in a data.* field as {tfds.PREFIX}{output}:{first}"
    )
