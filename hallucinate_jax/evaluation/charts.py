"""Line charts of scores."""

import io
import itertools
from collections.abc import Mapping

from matplotlib.figure import Figure
from PIL import Image

from hallucinate_jax.evaluation.metrics import RELAXATIONS, Scores

_PANELS = {"": "known cells kept", "raw_": "raw output, as the road paper scores"}


def _plain(text: str) -> str:
    """Text that Matplotlib will not take for mathematics."""
    return text.replace("$", r"\$")


def contour_chart(title: str, rows: Mapping[str, Scores]) -> Image.Image:
    """Each row's contour F against the relaxation: the road paper's Figure 6."""
    figure = Figure((9.5, 3.8), layout="constrained")
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for panel, (prefix, subtitle) in zip(panels, _PANELS.items(), strict=True):
        for index, ((name, row), marker) in enumerate(zip(rows.items(), itertools.cycle("osD^v"))):
            scores = [row.get(f"{prefix}contour_f_r{radius}") for radius in RELAXATIONS]
            percent = [float("nan") if value is None else 100 * value for value in scores]
            label = None if prefix else _plain(name)
            panel.plot(RELAXATIONS, percent, marker=marker, color=f"C{index}", label=label)
        panel.set(title=subtitle, xlabel="relaxation (cells)", xticks=RELAXATIONS)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("contour F (%)")
    figure.legend(title=_plain(title), loc="outside right center", frameon=False)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return Image.open(file)
