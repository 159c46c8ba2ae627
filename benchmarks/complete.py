"""`Model.complete` and the `complete` command, beside the bare network in PyTorch."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from PIL import Image

from benchmarks.timing import race
from benchmarks.whole_run import measure
from hallucinate_jax import load, load_config
from hallucinate_jax.label_sets import label_set


def _grids(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).choice(np.array([0, 1, 255], np.uint8), shape)


def save_untrained(config: ConfigDict, path: Path) -> None:
    """Speed does not depend on the weights."""
    import jax

    from hallucinate_jax.inference.storage import ModelSpec, save_model

    data = config.data
    spec = ModelSpec.from_config(config.to_dict(), label_set(data.classes), data.shape, 0.0)
    save_model(path, spec, jax.jit(spec.build().init)(jax.random.key(0), _grids(1, *spec.shape)))


def ours(model: Path, count: int) -> Callable[[], object]:
    return functools.partial(load(model).complete, _grids(count, 64, 64))


def pytorch(config: ConfigDict, count: int) -> Callable[[], object]:
    import torch

    from benchmarks.torch_unet import TorchUNet, encode

    unet = TorchUNet(config.network, 2, 1 + config.method.one_hot, 1).eval()
    grids = torch.from_numpy(_grids(count, 64, 64))

    @torch.inference_mode()
    def complete() -> None:
        for chunk in grids.split(16):
            views = torch.cat([chunk, chunk.flip(-1)]) if config.method.mirror else chunk
            unet(encode(views, config.method.one_hot)).sigmoid().numpy()

    return complete


def main(folder: Path) -> None:
    model = folder / "model.npz"
    for name in ("configs/road.py:paper", "configs/road.py"):
        config = load_config(name)
        save_untrained(config, model)
        for count in (1, 256):
            contenders = {
                "hallucinate_jax": functools.partial(ours, model, count),
                "PyTorch, the same network": functools.partial(pytorch, config, count),
            }
            race(f"Completing {count} of 64x64, {name}", contenders, 3 if count > 1 else 50)

    print("\nThe complete command, configs/road.py")
    for name, count, side in (
        ("one", 1, 64),
        ("many", 3000, 64),
        ("map", 1, 2048),
        ("city", 1, 4096),
    ):
        (folder / name).mkdir()
        for index, grid in enumerate(_grids(count, side, side)):
            Image.fromarray(grid).save(folder / name / f"{index}.png")
        timing = measure(["complete", str(model), str(folder / name), f"--output={folder}/out"])
        print(f"  {count} PNG of {side}x{side}: {timing}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
