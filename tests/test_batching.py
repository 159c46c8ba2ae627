import jax
import numpy as np
import pytest

from hallucinate_jax.inference import batching


def function(variables, grids, *key):
    noise = jax.random.uniform(*key) if key else 0
    return {"cells": grids * variables["gain"] + noise, "sums": grids.sum(axis=(1, 2))}


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("part_size", [1, 8])
def test_any_number_of_grids_comes_back_in_order(rng, monkeypatch, threads, part_size):
    monkeypatch.setattr(batching, "_THREADS", threads)
    traces = []
    run = batching.batched(
        lambda *given: traces.append(1) or function(*given), {"gain": 0.5}, part_size
    )
    for count in (1, 2, 8, 9, 128, 129, *rng.integers(10, 900, 6)):
        grids = rng.integers(256, size=(count, 3, 4), dtype=np.uint8)
        np.testing.assert_equal(run(grids), {"cells": grids / 2, "sums": grids.sum(axis=(1, 2))})
    assert len(traces) <= 2


def test_every_part_gets_the_key_of_the_seed():
    run = batching.batched(function, {"gain": 0.5}, 2)
    for count in (1, 70):
        cells = run(np.zeros((count, 1, 1), np.uint8), seed=7)["cells"]
        np.testing.assert_allclose(
            cells, np.full(cells.shape, jax.random.uniform(jax.random.key(7)))
        )
