"""The record of what a workdir was trained on, which a resumed run must match."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hallucinate_jax.config import flatten
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.paths import reading, write_json
from hallucinate_jax.grids import Examples
from hallucinate_jax.inference.storage import FORMAT_VERSION, check_version

CONFIG_FILE = "config.json"
_TIME_FILE = "time.json"
# Paths may change, because the data that they lead to is compared instead.
_PATHS = ("data.prior", "data.observed", "data.test")
_FREE_TO_CHANGE = {"train.steps", "train.checkpoint_every", *_PATHS}


def _fingerprint(examples: Examples) -> str:
    arrays = (grids for grids in examples if grids is not None)
    return "-".join(f"{zlib.crc32(grids.data):08x}" for grids in arrays)


def check_unused(workdir: Path) -> None:
    """Refuses a folder in which a run would overwrite files that no run wrote."""
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"{workdir}: is a file; --workdir needs a folder")
    record = workdir / CONFIG_FILE
    if record.exists():
        with reading(record):
            if "data_fingerprint" in json.loads(record.read_bytes()):
                return
    for name in (CONFIG_FILE, "checkpoints", "model.npz", "metrics.json", "examples.png"):
        if (workdir / name).exists():
            raise InputError(f"{workdir}: holds a {name} of another program; use a new --workdir")


def _read_record(workdir: Path) -> dict[str, Any]:
    with reading(workdir / CONFIG_FILE):
        record = json.loads((workdir / CONFIG_FILE).read_bytes())
        check_version(record["format_version"])
        return record


def has_config(workdir: Path, config: Mapping[str, Any]) -> bool:
    return _read_record(workdir)["config"] == json.loads(json.dumps(config))


def check_resumable(
    workdir: Path, config: Mapping[str, Any], examples: Examples, step: int
) -> None:
    """Refuses to continue, from `step`, a run that had other settings or other data."""
    record = _read_record(workdir)
    before, now = (
        dict(flatten(each)) for each in (record["config"], json.loads(json.dumps(config)))
    )
    changes = [
        f"{field}={before.get(field)} (now {now.get(field)})"
        for field in sorted((before.keys() | now.keys()) - _FREE_TO_CHANGE)
        if before.get(field) != now.get(field)
    ]
    if not changes and record["data_fingerprint"] != _fingerprint(examples):
        paths = ", ".join(f"{field}={before[field]!r}" for field in _PATHS if field in before)
        changes.append(f"other data ({paths})")
    if now["train.steps"] < step:
        changes.append(f"{step} steps already, more than train.steps={now['train.steps']}")
    if changes:
        raise InputError(
            f"{workdir}: was trained with {', '.join(changes)}; "
            "restore that to resume, or use a new --workdir"
        )


def write_record(workdir: Path, config: Mapping[str, Any], examples: Examples) -> None:
    record = {"format_version": FORMAT_VERSION, "data_fingerprint": _fingerprint(examples)}
    write_json(workdir / CONFIG_FILE, {**record, "config": config})


def write_seconds(workdir: Path, seconds: float) -> None:
    write_json(workdir / _TIME_FILE, {"training_seconds": seconds})


def training_seconds(workdir: Path) -> float:
    """The time that the steps up to the newest checkpoint took, without compiling."""
    path = workdir / _TIME_FILE
    with reading(path):
        return json.loads(path.read_bytes())["training_seconds"] if path.exists() else 0.0
