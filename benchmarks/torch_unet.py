"""The U-Net and its three-pair step in PyTorch, as a baseline."""

from collections.abc import Callable
from typing import Any

import torch
from ml_collections import ConfigDict
from torch import Tensor, nn
from torch.nn import functional

from hallucinate_jax.nets.unet import Levels

_BY_RANK: dict[int, tuple[Any, ...]] = {
    2: (nn.Conv2d, nn.BatchNorm2d, functional.max_pool2d, torch.channels_last),
    3: (nn.Conv3d, nn.BatchNorm3d, functional.max_pool3d, torch.channels_last_3d),
}


class TorchUNet(nn.Module):
    """The network that a config's `network` section describes, on [B, *space, C]."""

    def __init__(self, network: ConfigDict, rank: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.levels = levels = Levels(**network)
        conv, norm, self.pool, memory_format = _BY_RANK[rank]

        def block(inputs: int, outputs: int, depth: int) -> nn.Sequential:
            layers: list[nn.Module] = []
            for channels in [inputs] + [outputs] * (depth - 1):
                layers += [conv(channels, outputs, 3, padding=1), norm(outputs), nn.ReLU(True)]
            return nn.Sequential(*layers)

        cells = levels.patch**rank * (1 + levels.fold)
        widths = [inputs * cells, *levels.encoder]
        self.encoder = nn.ModuleList(
            block(widths[level], width, levels.encoder_depth)
            for level, width in enumerate(levels.encoder)
        )
        skipped = widths[:-1] if levels.skip_pooled else widths[1:]
        self.decoder, channels = nn.ModuleList(), widths[-1]
        for level, width in enumerate(levels.decoder):
            channels += skipped[-2 - level] if level < levels.skips else 0
            self.decoder.append(block(channels, width, levels.decoder_depth))
            channels = width
        self.head = conv(channels, outputs * cells, 3, padding=1)
        self.to(memory_format=memory_format)  # type: ignore[call-overload, unused-ignore]

    def forward(self, x: Tensor) -> Tensor:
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
        for level, block in enumerate(self.encoder):
            pooled = self.pool(x, pools[level - 1]) if level else x
            x = block(pooled)
            skipped.append(pooled if levels.skip_pooled else x)
        for level, block in enumerate(self.decoder):
            x = functional.interpolate(x, scale_factor=pools[-1 - level])
            x = block(torch.cat([x, skipped[-2 - level]], 1) if level < levels.skips else x)

        x = self.head(x).movedim(1, -1).reshape(len(x), *blocks, *[levels.patch] * rank, -1)
        x = x.permute(0, *(axis for a in range(1, rank + 1) for axis in (a, a + rank)), -1)
        x = x.reshape(len(x), *(size * levels.patch for size in blocks), -1)
        x = x[:, *map(slice, levels.folded(space))]
        if levels.fold:
            near, far = x.chunk(2, -1)
            x = torch.cat([near, far[..., : space[-1] // 2, :].flip(-2)], -2)
        return x


def encode(grids: Tensor, one_hot: bool) -> Tensor:
    if one_hot:
        return torch.stack([grids == 0, grids == 1], -1).float()
    return torch.where(grids == 255, 0.5, grids.float())[..., None]


def three_pair_step(config: ConfigDict) -> Callable[[Tensor, Tensor, Tensor], float]:
    """A function that trains on observed, preselected [B, *space] and prior [B, R, *space]."""
    method = config.method
    unet = TorchUNet(config.network, len(config.data.shape), 1 + method.one_hot, 1)
    optimizer = torch.optim.Adam(unet.parameters(), 1e-4, weight_decay=1e-4, fused=True)

    def bce(logits: Tensor, target: Tensor) -> Tensor:
        valid = (target != 255).float()
        total = functional.binary_cross_entropy_with_logits(
            logits, (target == 1).float(), valid, reduction="sum"
        )
        return total / valid.sum().clamp(min=1)

    def step(observed: Tensor, preselected: Tensor, prior: Tensor) -> float:
        masked = torch.where(observed[:, None] == 255, 255, prior)
        inputs = torch.cat([observed[:, None], masked], 1)
        if method.noise:
            flipped = (torch.rand(inputs.shape) < method.noise) & (inputs != 255)
            inputs = torch.where(flipped, 1 - inputs, inputs)
        logits = unet(encode(inputs.flatten(0, 1), method.one_hot)).reshape(inputs.shape)
        loss = (
            method.observation_weight * bce(logits[:, 0], observed)
            + method.preselection_weight * bce(logits[:, 0], preselected)
            + method.masked_prior_weight * bce(logits[:, 1:], prior)
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
