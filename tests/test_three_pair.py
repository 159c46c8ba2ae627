import dataclasses

import jax
import numpy as np
import pytest
from conftest import partial_grids, tiny_config

from hallucinate_jax import load_config
from hallucinate_jax.methods.three_pair import ThreePair
from hallucinate_jax.nets.unet import UNet

KEY = jax.random.key(0)


def settings(variant=""):
    fields = load_config(f"configs/road.py:{variant}").method.to_dict()
    del fields["name"]
    return ThreePair(**fields)


def make_batch(rng, space, size=6, priors=1):
    grids, preselected = partial_grids(rng, (2, size, *space))
    prior = partial_grids(rng, (size, priors, *space), unknown=0)
    return {"observed": {"grids": grids, "preselected": preselected}, "prior": {"grids": prior}}


def test_paper_inputs_wear_the_batchs_masks_with_15_percent_noise(rng):
    batch = make_batch(rng, (64, 64), size=16)
    inputs, observed, preselected, prior = map(np.asarray, settings("paper").pairs(batch, KEY))
    np.testing.assert_array_equal(observed, batch["observed"]["grids"])
    np.testing.assert_array_equal(preselected, batch["observed"]["preselected"])
    np.testing.assert_array_equal(prior, batch["prior"]["grids"])
    known = observed != 255
    for given, clean in ((inputs[:, 0], observed), (inputs[:, 1], prior[:, 0])):
        np.testing.assert_array_equal(given != 255, known)
        assert (given != clean)[known].mean() == pytest.approx(0.15, abs=0.01)
    assert settings("paper").encode(np.array([0, 1, 255], np.uint8)).ravel().tolist() == [0, 1, 0.5]


def test_augmented_inputs_still_agree_with_their_targets(rng):
    batch = make_batch(rng, (8, 8), size=32, priors=3)
    batch["observed"]["preselected"] = batch["observed"]["grids"]
    method = dataclasses.replace(settings(), clean_share=1.0, rehide_share=0.5, mirror=True)
    inputs, observed, preselected, prior = map(np.asarray, method.pairs(batch, KEY))
    targets = np.concatenate([observed[:, None], prior], axis=1)
    assert (inputs == targets)[inputs != 255].all()
    np.testing.assert_array_equal(observed, preselected)
    assert 4 < (observed != batch["observed"]["grids"]).any((1, 2)).sum() < 28
    assert 4 < (inputs[:, 0] != observed).any((1, 2)).sum() < 28


@pytest.mark.parametrize("space", [(12, 9), (5, 8, 4)])
def test_loss_is_the_papers_equation_at_any_rank(rng, space):
    network = tiny_config().network.to_dict()
    paper = dataclasses.replace(settings("paper"), noise=0.0)
    method, batch = paper.build(network, 2), make_batch(rng, space)
    observed, prior = batch["observed"]["grids"], batch["prior"]["grids"][:, 0]
    variables = jax.jit(method.init)(KEY, observed)
    loss, _ = jax.jit(method.stages[0].objectives[0].loss)(variables, batch, KEY)

    inputs = np.concatenate([observed, np.where(observed == 255, 255, prior)])
    logits, _ = jax.jit(UNet(1, **network).apply, static_argnames=("train", "mutable"))(
        variables["unet"],
        np.where(inputs == 255, 0.5, inputs)[..., None],
        train=True,
        mutable="batch_stats",
    )
    first, second = np.split(1 / (1 + np.exp(-np.asarray(logits)[..., 0])), 2)

    def bce(road, target):
        return -np.log(np.where(target == 1, road, 1 - road))[target != 255].mean()

    preselection = bce(first, batch["observed"]["preselected"])
    expected = 0.5 * bce(first, observed) + 0.25 * preselection + 0.25 * bce(second, prior)
    assert loss == pytest.approx(expected, rel=1e-5)


def test_a_batch_with_no_valid_cell_gives_zero_loss_and_no_nan(rng):
    method = settings().build(tiny_config().network.to_dict(), 2)
    batch = jax.tree.map(lambda grids: np.full_like(grids, 255), make_batch(rng, (8, 8), priors=3))
    variables = jax.jit(method.init)(KEY, batch["observed"]["grids"])
    differentiate = jax.value_and_grad(method.stages[0].objectives[0].loss, has_aux=True)
    (loss, outcome), gradients = jax.jit(differentiate)(variables, batch, KEY)
    assert loss == 0
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((gradients, outcome)))
