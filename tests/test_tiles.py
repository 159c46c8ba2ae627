import jax
import numpy as np
import pytest
from scipy import ndimage

from hallucinate_jax.inference import bands, completion, tiles


def joined(parts):
    parts = list(parts)
    assert [part.start for part in parts] == [0, *(part.rows.stop for part in parts[:-1])]
    return np.concatenate([part.probabilities for part in parts], axis=1)


@pytest.mark.parametrize(
    ("space", "tile"),
    [
        ((3, 4), (8, 6)),
        ((8, 6), (8, 6)),
        ((23, 5), (8, 6)),
        ((5, 40), (8, 6)),
        ((9, 3, 11), (1, 5, 4)),
    ],
)
def test_tiles_put_every_cell_back_in_its_place(rng, monkeypatch, space, tile):
    monkeypatch.setattr(tiles, "VALUES_PER_BAND", 1000)
    grids = rng.integers(3, size=(2, *space)).astype(np.uint8)

    def predict(some):
        assert some.shape[1:] == tile
        return np.eye(3, dtype=np.float32)[some % 3]

    found = joined(tiles.predict_in_tiles(predict, grids, tile, 3))
    np.testing.assert_allclose(found, np.eye(3)[grids], atol=1e-6)


def test_tiles_that_disagree_leave_no_seam(rng):
    def predict(some):
        ones = np.broadcast_to(rng.integers(2, size=(len(some), 1, 1)), some.shape)
        return np.stack([1 - ones, ones], axis=-1).astype(np.float32)

    grids = rng.integers(2, size=(1, 300, 211)).astype(np.uint8)
    ones = joined(tiles.predict_in_tiles(predict, grids, (64, 64), 2))[0, ..., 1]
    assert np.ptp(ones) > 0.9
    assert max(np.abs(np.diff(ones, axis=axis)).max() for axis in (0, 1)) < 0.08


def test_blank_tiles_are_predicted_once():
    seen = []

    def predict(some):
        seen.append(len(some))
        return np.full((*some.shape, 2), 0.5, np.float32)

    joined(tiles.predict_in_tiles(predict, np.full((1, 200, 200), 255, np.uint8), (16, 16), 2))
    assert seen == [1]


@pytest.mark.parametrize("seed", range(6))
def test_resizing_in_bands_matches_linear_resizing(seed, monkeypatch):
    monkeypatch.setattr(bands, "VALUES_PER_BAND", 500)
    rng = np.random.default_rng(seed)
    old, new = rng.integers(4, 20, (2, 2 + seed % 2)).tolist()
    values = rng.random((2, *old, 3), np.float32)
    parts = [bands.Band(start, values[:, start : start + 3]) for start in range(0, old[0], 3)]
    expected = jax.image.resize(values, (2, *new, 3), "linear", antialias=False)
    np.testing.assert_allclose(joined(bands.resize(parts, old, new)), expected, atol=1e-5)


@pytest.mark.parametrize("cells", [0, 2.5, 7, 1000])
def test_reach_in_bands_matches_one_distance_transform(rng, monkeypatch, cells):
    monkeypatch.setattr(completion, "VALUES_PER_BAND", 100)
    grids = np.where(rng.random((2, 90, 30)) < 0.003, 1, 255).astype(np.uint8)
    grids[1] = 255
    near = completion.near_known(grids, cells)
    np.testing.assert_array_equal(near[0], ndimage.distance_transform_edt(grids[0] == 255) <= cells)
    assert not near[1].any()
