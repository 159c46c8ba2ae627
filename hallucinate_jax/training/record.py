"""The record of what a workdir was trained on, which a resumed run must match."""

import json
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hallucinate_jax.config import flatten
from hallucinate_jax.errors import InputError
from hallucinate_jax.formats.paths import reading, write_json
from hallucinate_jax.formats.streams import Stream
from hallucinate_jax.grids import Examples, format_shape
from hallucinate_jax.inference.storage import FORMAT_VERSION, MODEL_FILE, check_version
from hallucinate_jax.training import checkpoints

CONFIG_FILE = "config.json"
_TIME_FILE = "time.json"
# Paths may change, because the data that they lead to is compared instead.
_PATHS = ("data.prior", "data.observed", "data.test")
_FREE_TO_CHANGE = {"train.steps", "train.checkpoint_every", *_PATHS}


def _fingerprint(examples: Examples) -> dict[str, str]:
    def checksum(grids: np.ndarray | Stream) -> int:
        if isinstance(grids, np.ndarray):
            return zlib.crc32(grids.data)
        total = zlib.crc32(grids.rows.data)
        for path in grids.files:
            with path.open("rb") as file:
                while chunk := file.read(2**24):
                    total = zlib.crc32(chunk, total)
        return total

    return {
        name: f"{format_shape(grids.shape)} with checksum {checksum(grids):08x}"
        for name, grids in examples._asdict().items()
        if grids is not None
    }


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    return dict(flatten(json.loads(json.dumps(config))))


def glance(config: Mapping[str, Any], examples: Examples) -> int:
    """A quick checksum, by which processes can tell that they were started alike."""
    settings = {name: value for name, value in _settings(config).items() if name not in _PATHS}
    starts = [(grids.shape, np.asarray(grids[:100]).tobytes()) for grids in examples[:2]]
    return zlib.crc32(repr((sorted(settings.items()), starts)).encode())


def check_unused(workdir: Path) -> None:
    """Refuses a folder in which a run would overwrite files that no run wrote."""
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"{workdir}: is a file; --workdir needs a folder")
    record = workdir / CONFIG_FILE
    if record.exists():
        with reading(record):
            if "data_fingerprint" in json.loads(record.read_bytes()):
                return
    for name in (
        CONFIG_FILE,
        "checkpoints",
        "model.npz",
        "metrics.json",
        "examples.png",
        "report.html",
    ):
        if (workdir / name).exists():
            raise InputError(f"{workdir}: holds a {name} of another program; use a new --workdir")


def _read_record(workdir: Path) -> dict[str, Any]:
    with reading(workdir / CONFIG_FILE):
        record = json.loads((workdir / CONFIG_FILE).read_bytes())
        check_version(record["format_version"])
        return record


def has_config(workdir: Path, config: Mapping[str, Any]) -> bool:
    return _read_record(workdir)["config"] == json.loads(json.dumps(config))


def check_and_write(workdir: Path, config: Mapping[str, Any], examples: Examples) -> None:
    """Records a run, unless the workdir holds one that had other settings or other data."""
    fingerprint = _fingerprint(examples)
    steps = checkpoints.steps(workdir)
    if steps or (workdir / MODEL_FILE).exists():
        record = _read_record(workdir)
        before, now = _settings(record["config"]), _settings(config)
        changes = _changes(before, now, _FREE_TO_CHANGE)
        if not changes and (changed := _changes(record["data_fingerprint"], fingerprint, ())):
            paths = ", ".join(f"{field}={before[field]!r}" for field in _PATHS if field in before)
            changes = [f"other data ({paths})", *changed]
        if now["train.steps"] < (done := max(steps, default=before["train.steps"])):
            changes.append(f"{done} steps already, more than train.steps={now['train.steps']}")
        if changes:
            raise InputError(
                f"{workdir}: was trained with {', '.join(changes)}; "
                "restore that to resume, or use a new --workdir"
            )
    record = {"format_version": FORMAT_VERSION, "data_fingerprint": fingerprint, "config": config}
    write_json(workdir / CONFIG_FILE, record)


def _changes(before: Mapping[str, Any], now: Mapping[str, Any], free: Collection[str]) -> list[str]:
    return [
        f"{field}={before.get(field)} (now {now.get(field)})"
        for field in sorted((before.keys() | now.keys()) - set(free))
        if before.get(field) != now.get(field)
    ]


def write_seconds(workdir: Path, seconds: float) -> None:
    write_json(workdir / _TIME_FILE, {"training_seconds": seconds})


def training_seconds(workdir: Path) -> float:
    """The time that the steps up to the newest checkpoint took, without compiling."""
    path = workdir / _TIME_FILE
    with reading(path):
        return json.loads(path.read_bytes())["training_seconds"] if path.exists() else 0.0
