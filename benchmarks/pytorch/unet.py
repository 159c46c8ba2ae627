"""The U-Net's halves and the VAE's, from a config's `network` section. Grids are [B, *space, C]."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hallucinate_jax.nets.unet import Levels

CONV: dict[int, Any] = {2: nn.Conv2d, 3: nn.Conv3d}
FORMAT = {2: torch.channels_last, 3: torch.channels_last_3d}
_NORM: dict[int, Any] = {2: nn.BatchNorm2d, 3: nn.BatchNorm3d}
_POOL: dict[int, Any] = {2: functional.max_pool2d, 3: functional.max_pool3d}


def channels_last(module: Any, rank: int) -> Any:
    return module.to(memory_format=FORMAT[rank])


def _block(rank: int, inputs: int, outputs: int, depth: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in [inputs, *[outputs] * depth][:depth]:
        layers += [CONV[rank](channels, outputs, 3, padding=1), _NORM[rank](outputs), nn.ReLU(True)]
    return nn.Sequential(*layers)


def _cells(levels: Levels, rank: int) -> int:
    return levels.patch**rank * (1 + levels.fold)


class Encoder(nn.Module):
    def __init__(self, levels: Levels, rank: int, inputs: int, bottom: bool = True) -> None:
        super().__init__()
        self.levels = levels
        widths = [inputs * _cells(levels, rank), *levels.encoder]
        depths = [levels.encoder_depth] * len(levels.decoder) + [levels.encoder_depth * bottom]
        self.blocks = nn.ModuleList(
            _block(rank, *sizes) for sizes in zip(widths, levels.encoder, depths, strict=False)
        )
        self.skipped_widths = widths[:-2] if levels.skip_pooled else widths[1:-1]

    def forward(self, x: Tensor) -> list[Tensor]:
        levels, space, rank = self.levels, x.shape[1:-1], x.ndim - 2
        _, *pools = levels.factors(rank)
        if levels.fold:
            x = torch.cat([x.chunk(2, -2)[0], x.flip(-2).chunk(2, -2)[0]], -1)
        x = functional.pad(x, [0, 0, *(n for size in levels.spare(space)[::-1] for n in (0, size))])
        blocks = [size // levels.patch for size in x.shape[1:-1]]
        x = x.reshape(len(x), *(n for size in blocks for n in (size, levels.patch)), -1)
        x = x.permute(0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), -1)
        # Moving the last axis leaves the memory channels-last.
        x = x.reshape(len(x), *blocks, -1).movedim(-1, 1)
        skipped = []
        for block, pool in zip(self.blocks, pools, strict=False):
            output = block(x)
            skipped.append(x if levels.skip_pooled else output)
            x = _POOL[rank](output, pool)
        return [*skipped, self.blocks[-1](x)]


class Decoder(nn.Module):
    def __init__(self, levels: Levels, rank: int, outputs: int, skipped: Sequence[int]) -> None:
        super().__init__()
        self.levels, self.blocks, channels = levels, nn.ModuleList(), levels.encoder[-1]
        for level, width in enumerate(levels.decoder):
            channels += skipped[-1 - level] if level < levels.skips else 0
            self.blocks.append(_block(rank, channels, width, levels.decoder_depth))
            channels = width
        self.head = CONV[rank](channels, outputs * _cells(levels, rank), 3, padding=1)

    def forward(self, maps: Sequence[Tensor], space: Sequence[int]) -> Tensor:
        levels, rank, x = self.levels, len(space), maps[-1]
        _, *pools = levels.factors(rank)
        for level, block in enumerate(self.blocks):
            x = functional.interpolate(x, scale_factor=pools[-1 - level])
            x = block(torch.cat([x, maps[-2 - level]], 1) if level < levels.skips else x)
        blocks = x.shape[2:]
        x = self.head(x).movedim(1, -1).reshape(len(x), *blocks, *[levels.patch] * rank, -1)
        x = x.permute(0, *(axis for a in range(1, rank + 1) for axis in (a, a + rank)), -1)
        x = x.reshape(len(x), *(size * levels.patch for size in blocks), -1)
        x = x[:, *map(slice, levels.folded(space))]
        if levels.fold:
            near, far = x.chunk(2, -1)
            x = torch.cat([near, far[..., : space[-1] // 2, :].flip(-2)], -2)
        return x


class UNet(nn.Module):
    def __init__(self, levels: Levels, rank: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.encoder = Encoder(levels, rank, inputs)
        self.decoder = Decoder(levels, rank, outputs, self.encoder.skipped_widths)
        channels_last(self, rank)

    def forward(self, x: Tensor) -> Tensor:
        return self.decoder(self.encoder(x), x.shape[1:-1])


class Vae(nn.Module):
    """Gives logits, and the KL divergence of the code that they were decoded from."""

    def __init__(self, levels: Levels, space: Sequence[int], inputs: int, latent: int) -> None:
        super().__init__()
        rank, coarsest, width = len(space), levels.coarsest(space), levels.encoder[-1]
        self.coarsest, cells = coarsest.tolist(), int(coarsest.prod())
        self.encoder = Encoder(levels, rank, inputs, bottom=False)
        self.to_code = nn.Linear(cells * levels.encoder[-2], 2 * latent)
        self.from_code = nn.Linear(latent, cells * width)
        self.bottom = _block(rank, width, width, levels.encoder_depth - 1)
        self.decoder = Decoder(dataclasses.replace(levels, skips=0), rank, 1, ())
        channels_last(self, rank)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        pooled = self.encoder(x)[-1].movedim(1, -1).flatten(1)
        mean, log_variance = self.to_code(pooled).chunk(2, 1)
        code = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        coarse = self.from_code(code).relu().reshape(len(x), *self.coarsest, -1).movedim(-1, 1)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).mean() / 2
        return self.decoder([self.bottom(coarse)], x.shape[1:-1]), divergence
