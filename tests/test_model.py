import json
import shutil

import numpy as np
import pytest
from conftest import partial_grids, tiny_config
from PIL import Image

import hallucinate_jax as hj
from hallucinate_jax.inference.storage import ModelSpec
from hallucinate_jax.inference.tiles import predict_in_tiles


@pytest.fixture(scope="module")
def model(road_run):
    return hj.load(road_run)


@pytest.mark.parametrize("shape", [(32, 32), (1, 32, 32), (130, 32, 32), (9, 50), (2, 75, 41)])
def test_completion_keeps_shape_and_known_cells(rng, model, shape):
    observed = partial_grids(rng, shape)
    grid, probabilities = model.complete(observed)
    assert (grid.shape, grid.dtype) == (shape, np.uint8)
    assert (probabilities.shape, probabilities.dtype) == ((*shape, 2), np.float32)
    assert (grid == observed)[observed != 255].all()
    np.testing.assert_array_equal(grid, probabilities.argmax(-1))
    np.testing.assert_allclose(probabilities.sum(-1), 1, atol=1e-6)


def test_a_grid_gets_the_same_answer_alone_in_a_batch_and_from_a_file(rng, model, tmp_path):
    observed = partial_grids(rng, (130, 32, 32))
    Image.fromarray(observed[129]).save(tmp_path / "grid.png")
    expected = model.complete(observed).probabilities[129]
    for source in (observed[129], observed[129].tolist(), tmp_path / "grid.png"):
        np.testing.assert_allclose(model.complete(source).probabilities, expected, atol=1e-4)


def test_a_road_continues_and_denoising_mends_a_wrong_cell(model):
    road = np.zeros((32, 32), np.uint8)
    road[:, 8:24] = 1
    observed = road.copy()
    observed[:8], observed[20, 16] = 255, 0
    assert (model.complete(observed).grid == road)[:8].mean() > 0.85
    assert model.complete(observed).grid[20, 16] == 0
    assert model.complete(observed, denoise=True).grid[20, 16] == 1


def test_a_grid_with_no_known_cell_gives_no_nan(model):
    assert np.isfinite(model.complete(np.full((32, 32), 255)).probabilities).all()


def test_values_outside_the_classes_need_a_legend(model):
    with pytest.raises(hj.InputError, match=r"values 0, 3, but 3 is not .* legend="):
        model.complete([[0, 3]])
    assert model.complete([[0, 3]], legend="0=1,3=unknown").grid[0, 0] == 1


@pytest.mark.parametrize("space", [(3, 4), (8, 6), (23, 5), (17, 40)])
def test_tiles_put_every_cell_back_in_its_place(rng, space):
    grids = rng.integers(3, size=(2, *space)).astype(np.uint8)

    def predict(tiles):
        assert tiles.shape[1:] == (8, 6)
        return np.eye(3, dtype=np.float32)[tiles % 3]

    np.testing.assert_allclose(predict_in_tiles(predict, grids, (8, 6), 3), np.eye(3)[grids])


def test_a_copied_model_file_stands_alone(rng, model, road_run, tmp_path):
    copy = hj.load(shutil.copy(road_run / "model.npz", tmp_path / "mine.npz"))
    grid = partial_grids(rng, (32, 32))
    assert (copy.classes, copy.shape) == (("non-road", "road"), (32, 32))
    np.testing.assert_equal(copy.complete(grid), model.complete(grid))


def test_a_model_from_a_later_release_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", header=json.dumps({"format_version": 99}))
    with pytest.raises(hj.InputError, match="format version 99"):
        hj.load(tmp_path)


def test_errors_recall_the_legend_used_in_training():
    spec = ModelSpec.from_config(tiny_config(data__observed_legend="0=1,3=unknown").to_dict())
    with pytest.raises(hj.InputError, match=r"such as 0=1,3=unknown \(as in training\)"):
        hj.Model(spec, {}).complete([[0, 3]])
