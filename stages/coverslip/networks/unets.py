"""The two U-Nets. Each returns its logits by name."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

DECODER_WIDTHS = (16, 32, 64, 128)  # from the finest level to the coarsest


class PublishedUNet(nn.Module):
    """Five levels of 64 to 1,024 filters, with one output for the lesion and one for the background."""

    def __init__(self, channels: int, dropout: float) -> None:
        super().__init__()
        widths = (64, 128, 256, 512, 1024)
        self.down = nn.ModuleList(self._level(a, b, dropout) for a, b in pairwise((channels, *widths)))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in pairwise(widths[::-1]))
        self.up = nn.ModuleList(self._level(a, b, dropout) for a, b in pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def _level(inputs: int, outputs: int, dropout: float) -> nn.Module:
        first = nn.Conv2d(inputs, outputs, 3, padding=1)
        second = nn.Conv2d(outputs, outputs, 3, padding=1)
        for convolution in (first, second):  # with no normalisation, torch's default lets the signal die out
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        return nn.Sequential(first, nn.ReLU(inplace=True), nn.Dropout(dropout), second, nn.ReLU(inplace=True))

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        skips: list[Tensor] = []
        for level in self.down:
            x = level(F.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for widen, level, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = level(torch.cat([widen(x), skip], dim=1))
        lesion, background = self.head(x).float().unbind(1)
        return {"lesion": lesion, "background": background}


class EncoderUNet(nn.Module):
    """A light decoder on any encoder that returns feature maps, finest first.

    It normalises by groups, because batch statistics cannot be clipped, noised or averaged like weights.
    """

    def __init__(self, encoder: nn.Module, widths: list[int], presence: bool) -> None:
        super().__init__()
        self.encoder = encoder
        *skips, deepest = widths[-len(DECODER_WIDTHS) - 1 :]
        outputs = DECODER_WIDTHS[-len(skips) :][::-1]
        inputs = (deepest, *outputs[:-1])
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(inputs, outputs, strict=True))
        self.up = nn.ModuleList(self._level(a + b, b) for a, b in zip(skips[::-1], outputs, strict=True))
        self.head = nn.Conv2d(outputs[-1], 1, 1)
        self.presence = nn.Sequential(nn.LayerNorm(deepest), nn.Linear(deepest, 1)) if presence else None
        nn.init.constant_(self.head.get_parameter("bias"), -2.5)  # about 8% of pixels are lesion

    @staticmethod
    def _level(inputs: int, outputs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for width in (inputs, outputs):
            layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.GroupNorm(8, outputs), nn.ReLU(True)]
        return nn.Sequential(*layers)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = self.encoder(images)
        if getattr(self.encoder, "output_fmt", None) == "NHWC":
            maps = [level.permute(0, 3, 1, 2) for level in maps]
        x = maps[-1]
        for narrow, level, skip in zip(self.narrow, self.up, maps[-2::-1], strict=False):
            x = level(torch.cat([F.interpolate(narrow(x), skip.shape[2:]), skip], dim=1))
        logits = {"lesion": F.interpolate(self.head(x).float(), images.shape[2:], mode="bilinear")[:, 0]}
        if self.presence:
            logits["presence"] = self.presence(maps[-1].mean((2, 3))).float()[:, 0]
        return logits
