"""The U-Net and its three-pair step in PyTorch, as a baseline."""

from collections.abc import Callable

import torch
from ml_collections import ConfigDict
from torch import Tensor, nn
from torch.nn import functional


def _block(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in [inputs] + [outputs] * (depth - 1):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.BatchNorm2d(outputs)]
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class TorchUNet(nn.Module):
    """The network that a config's `network` section describes, for 2-D grids."""

    def __init__(self, network: ConfigDict, inputs: int, outputs: int) -> None:
        super().__init__()
        self.network = network
        widths = [inputs * network.patch**2, *network.encoder]
        self.encoder = nn.ModuleList(
            _block(widths[level], width, network.encoder_depth)
            for level, width in enumerate(network.encoder)
        )
        skipped = widths[:-1] if network.skip_pooled else widths[1:]
        self.decoder, channels = nn.ModuleList(), widths[-1]
        for level, width in enumerate(network.decoder):
            channels += skipped[-2 - level] if level < network.skips else 0
            self.decoder.append(_block(channels, width, network.decoder_depth))
            channels = width
        self.head = nn.Conv2d(channels, outputs * network.patch**2, 3, padding=1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]

    def forward(self, x: Tensor) -> Tensor:
        x = functional.pixel_unshuffle(x, self.network.patch)
        x = x.contiguous(memory_format=torch.channels_last)
        skipped = []
        for level, block in enumerate(self.encoder):
            pooled = functional.max_pool2d(x, 2) if level else x
            x = block(pooled)
            skipped.append(pooled if self.network.skip_pooled else x)
        for level, block in enumerate(self.decoder):
            x = functional.interpolate(x, scale_factor=2)
            x = block(torch.cat([x, skipped[-2 - level]], 1) if level < self.network.skips else x)
        return functional.pixel_shuffle(self.head(x), self.network.patch)


def encode(grids: Tensor, one_hot: bool) -> Tensor:
    if one_hot:
        return torch.stack([grids == 0, grids == 1], 1).float()
    return torch.where(grids == 255, 0.5, grids.float())[:, None]


def three_pair_step(config: ConfigDict) -> Callable[[Tensor, Tensor, Tensor], float]:
    """A function that trains on observed, preselected [B, H, W] and prior [B, R, H, W]."""
    method = config.method
    unet = TorchUNet(config.network, 1 + method.one_hot, 1)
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
