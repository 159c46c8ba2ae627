"""How much the three pairs' weights matter. The road paper finds that they matter little.

hallucinate-jax sweep configs/sweeps/loss_weights.py[:shape] [--config.FIELD=VALUE ...]
"""

from typing import Any

_PAIRS = ("observation", "preselection", "masked_prior")
_WEIGHTS = [
    (0.5, 0.25, 0.25),
    (0.25, 0.5, 0.25),
    (0.25, 0.25, 0.5),
    (0.15, 0.05, 0.8),
    (0.05, 0.05, 0.9),
]


def get_sweep(world: str = "road") -> dict[str, Any]:
    trials = {
        " / ".join(map(str, weights)): (
            f"configs/{world}.py",
            {f"method.{pair}_weight": weight for pair, weight in zip(_PAIRS, weights, strict=True)},
        )
        for weights in _WEIGHTS
    }
    return dict(seeds=range(3), trials=trials)
