"""The road paper's Table II: three-pair training with some of the pairs left out.

    hallucinate-jax sweep configs/sweeps/ablations.py[:shape] [--config.FIELD=VALUE ...]

Every trial takes as many steps, of as many grids, and so about as long.
"""

from typing import Any

from hallucinate_jax import InputError, load_config

_STEPS = {"road": 1100, "shape": 500}
_LEFT_OUT = {
    "all three pairs": (),
    "no observation pair": ("observation",),
    "no pre-selection pair": ("preselection",),
    "no masked prior pair": ("masked_prior",),
    "only pre-selection pair": ("observation", "masked_prior"),
    "only masked prior pair": ("observation", "preselection"),
}


def get_sweep(world: str = "road") -> dict[str, Any]:
    if world not in _STEPS:
        raise InputError(f"has no variant {world!r}; use one of {', '.join(_STEPS)}")
    file = f"configs/{world}.py"
    config = load_config(file)
    grids_per_mask = 1 + config.method.priors_per_mask
    trials = {}
    for name, pairs in _LEFT_OUT.items():
        fields = {"train.steps": _STEPS[world], **{f"method.{pair}_weight": 0 for pair in pairs}}
        if "masked_prior" in pairs:
            fields["train.batch_size"] = config.train.batch_size * grids_per_mask
            fields["method.priors_per_mask"] = 1
        elif len(pairs) == 2:
            fields["method.priors_per_mask"] = grids_per_mask
        trials[name] = (file, fields)
    return dict(seeds=range(5), trials=trials)
