from pathlib import Path

import jax
import numpy as np
import pytest

from hallucinate_jax import load_config, train_and_evaluate

jax.config.update("jax_numpy_rank_promotion", "raise")

TINY_ROAD = {
    "data.shape": "32,32",
    "data.towns": "2",
    "data.prior_count": "600",
    "data.simulated_count": "120",
    "method.preselect_count": "4",
    "network.encoder": "16,16",
    "network.decoder": "16",
    "network.encoder_depth": "1",
    "network.decoder_depth": "1",
    "train.steps": "150",
    "train.checkpoint_every": "64",
}


def tiny_config(**overrides):
    """The road config at a size that trains in seconds; write `train__steps` for train.steps."""
    named = {name.replace("__", "."): str(value) for name, value in overrides.items()}
    return load_config("configs/road.py", TINY_ROAD | named)


def partial_grids(rng, shape, classes=2, unknown=0.5):
    grids = rng.integers(classes, size=shape).astype(np.uint8)
    return np.where(rng.random(shape) < unknown, np.uint8(255), grids)


@pytest.fixture(scope="session", autouse=True)
def _compile_each_program_once(tmp_path_factory):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("xla")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.3)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not beside this checkout, in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def road_run(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("road_run")
    train_and_evaluate(tiny_config(), workdir)
    return workdir
