"""Test cases: an .npz file or a TFDS dataset that holds `observed` and `truth`."""

from pathlib import Path

from hallucinate_jax.errors import InputError
from hallucinate_jax.formats import tfds
from hallucinate_jax.formats.arrays import array_names, read_array
from hallucinate_jax.formats.buckets import PathLike
from hallucinate_jax.formats.grid_files import read_stack
from hallucinate_jax.formats.paths import find_files, reading, relative_paths
from hallucinate_jax.grids import UNKNOWN, Cases, format_shape
from hallucinate_jax.legends import Legend

_KEYS = ("observed", "truth")


def read_tests(pattern: PathLike, classes: int, rank: int | None = None) -> dict[str, Cases]:
    """The cases of each test file. A single file is called `test`; several go by their names."""
    if str(pattern).startswith(tfds.PREFIX):
        dataset, *rest = tfds.split_name(str(pattern))
        sources = [f"{tfds.PREFIX}{dataset}:{key}:{rest[1] or rest[0]}" for key in _KEYS]
        return {"test": _read(pattern, sources, classes, rank)}
    paths = find_files(pattern, (".npz",))
    names = [path.with_suffix("").as_posix() for path in relative_paths(paths)]
    cases = [_read_file(path, classes, rank) for path in paths]
    return dict(zip(names if paths[1:] else ["test"], cases, strict=True))


def _read_file(path: Path, classes: int, rank: int | None) -> Cases:
    names = array_names(path)
    if not set(_KEYS) <= names:
        raise InputError(f"{path}: a test file is an .npz with the arrays 'observed' and 'truth'")
    with reading(path):
        synthetic = "synthetic" in names and bool(read_array(path, ["synthetic"]).any())
    return _read(path, [str(path)] * 2, classes, rank)._replace(synthetic=synthetic)


def _read(name: PathLike, sources: list[str], classes: int, rank: int | None) -> Cases:
    observed, truth = (
        read_stack(source, Legend(classes), rank, [key])
        for source, key in zip(sources, _KEYS, strict=True)
    )
    if (truth == UNKNOWN).all():
        raise InputError(
            f"{name}: 'truth' is {UNKNOWN} everywhere; it must hold class ids to score"
        )
    if observed.shape != truth.shape:
        raise InputError(
            f"{name}: 'observed' is {format_shape(observed.shape)} but 'truth' is "
            f"{format_shape(truth.shape)}; they must match"
        )
    return Cases(observed, truth)
