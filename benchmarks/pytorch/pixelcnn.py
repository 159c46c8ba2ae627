"""The gated PixelCNN, with its causal convolutions padded and cropped rather than masked."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _gate(x: Tensor) -> Tensor:
    value, gate = x.tanh().chunk(2, 1)
    return value * (0.5 + 0.5 * gate)


class _Layer(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.vertical = nn.Conv2d(features, 2 * features, (2, 3), padding=(1, 1), bias=False)
        self.link = nn.Conv2d(features, 2 * features, 1)
        self.along_row = nn.Conv2d(features, 2 * features, (1, 2), padding=(0, 1), bias=False)
        self.residual = nn.Conv2d(features, features, 1, bias=False)

    def forward(self, v: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        v = v + _gate(self.vertical(v)[:, :, :-1])
        return v, h + self.residual(_gate(self.along_row(h)[..., :-1] + self.link(v)))


class PixelCNN(nn.Module):
    """Maps class ids [B, rows, columns] and a place's features to logits [B, K, rows, columns]."""

    def __init__(self, classes: int, features: int, depth: int) -> None:
        super().__init__()
        self.embed_above, self.embed_left = (nn.Embedding(classes, features) for _ in range(2))
        self.embed_position = nn.Linear(4, features)
        self.layers = nn.ModuleList(_Layer(features) for _ in range(depth))
        self.head = nn.Conv2d(features, classes, 1)

    def forward(self, grids: Tensor, position: Tensor) -> Tensor:
        v = functional.pad(self.embed_above(grids), (0, 0, 0, 0, 1, -1))
        h = functional.pad(self.embed_left(grids), (0, 0, 1, -1))
        v, h = (v + self.embed_position(position)).movedim(-1, 1), h.movedim(-1, 1)
        for layer in self.layers:
            v, h = layer(v, h)
        return self.head(h)


def quarter_turns(x: Tensor, first_axis: int) -> list[Tensor]:
    return [torch.rot90(x, turns, (first_axis, first_axis + 1)) for turns in range(4)]
