"""Both label methods on square holes of growing size. Each size gets a table.

hallucinate-jax sweep configs/sweeps/hole_sizes.py[:coco_stuff] [--config.FIELD=VALUE ...]
"""

from typing import Any

from hallucinate_jax import load_config

_SHARES_OF_SIDE = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6)
_VARIANTS = {"four PixelCNNs": "quadro", "masked U-Net": "masked"}


def get_sweep(config: str = "labels") -> dict[str, Any]:
    side = min(load_config(f"configs/{config}.py").data.shape)
    fields = {"data.holes": tuple(round(share * side) for share in _SHARES_OF_SIDE)}
    trials = {
        name: (f"configs/{config}.py:{variant}", fields) for name, variant in _VARIANTS.items()
    }
    return dict(seeds=range(3), trials=trials)
