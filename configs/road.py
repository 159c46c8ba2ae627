"""Road layouts by three-pair training.

    python -m hallucinate_jax.main --config=configs/road.py         # lean network
    python -m hallucinate_jax.main --config=configs/road.py:paper   # the paper's network and recipe

docs/configs.md describes the fields; docs/results.md has times and scores.
"""

from ml_collections import ConfigDict

from hallucinate_jax import InputError


def get_config(variant: str = "") -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.data = ConfigDict(
        dict(
            world="road",
            classes=("non-road", "road"),
            prior="",
            observed="",
            test="",
            prior_legend="",
            observed_legend="",
            validation_share=0.1,
            shape=(64, 64),
            prior_count=60_000,
            window_share=0.05,
            towns=24,
            simulated_count=3_000,
        )
    )
    config.method = ConfigDict(
        dict(
            name="three_pair",
            observation_weight=0.15,
            preselection_weight=0.05,
            masked_prior_weight=0.8,
            preselect_count=32,
            preselect_from=50_000,
            priors_per_mask=3,
            noise=0.15,
            clean_share=0.9,
            rehide_share=0.5,
            mirror=True,
            one_hot=True,
        )
    )
    config.network = ConfigDict(
        dict(
            encoder=(32, 48, 64),
            decoder=(48, 32),
            skips=2,
            skip_pooled=False,
            patch=4,
            encoder_depth=2,
            decoder_depth=2,
        )
    )
    config.train = ConfigDict(
        dict(
            steps=2200,
            batch_size=16,
            checkpoint_every=500,
            optimizer="muon",
            learning_rate=1e-2,
            weight_decay=0.05,
            warmup_share=0.03,
            decay_share=0.97,
        )
    )
    if variant == "paper":
        _follow_paper(config)
    elif variant:
        raise InputError(f"has no variant {variant!r}; use 'paper' or none")
    return config


def _follow_paper(config: ConfigDict) -> None:
    config.data.update(prior_count=154_000, window_share=1.0)
    config.method.update(
        observation_weight=0.5,
        preselection_weight=0.25,
        masked_prior_weight=0.25,
        priors_per_mask=1,
        clean_share=0.0,
        rehide_share=0.0,
        mirror=False,
        one_hot=False,
    )
    config.network.update(
        encoder=(64, 128, 256, 256, 256, 256),
        decoder=(256, 128, 64, 32, 16),
        skips=3,
        skip_pooled=True,
        patch=1,
        encoder_depth=2,
        decoder_depth=2,
    )
    config.train.update(
        steps=11_100,
        batch_size=16,
        optimizer="adam",
        learning_rate=1e-4,
        weight_decay=1e-4,
        warmup_share=0.0,
        decay_share=0.0,
    )
