"""The road paper's Tables I and III and its Figure 6: three pairs beside the baselines.

    hallucinate-jax sweep configs/sweeps/methods.py[:shape] [--config.FIELD=VALUE ...]

The lean variants' steps are set so that all train for about as long on a CPU.
"""

from typing import Any

from hallucinate_jax import InputError, load_config

_SHARE_OF_STEPS = {"road": 0.5, "shape": 1.0}
_VARIANTS = {
    "three pairs": "",
    "AML": "aml",
    "GAN": "gan",
    "three pairs + GAN": "three_pair_gan",
    "two-step U-Net": "two_step",
}


def get_sweep(world: str = "road") -> dict[str, Any]:
    if world not in _SHARE_OF_STEPS:
        raise InputError(f"has no variant {world!r}; use one of {', '.join(_SHARE_OF_STEPS)}")
    trials: dict[str, tuple[str, dict[str, Any]]] = {}
    for name, variant in _VARIANTS.items():
        file = f"configs/{world}.py:{variant}"
        steps = round(load_config(file).train.steps * _SHARE_OF_STEPS[world])
        trials[name] = (file, {"train.steps": steps})
    if world == "shape":
        file, fields = trials["three pairs"]
        trials["three pairs, no simulated scans"] = (file, fields | {"method.simulated_share": 0})
    return dict(seeds=(0, 1), trials=trials)
