"""The two U-Nets. Each returns its logits by name."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

DECODER_WIDTHS = (16, 32, 64, 128)  # from the finest level to the coarsest
STEM_WIDTHS = (16, 32, 64)  # at a half, a quarter and an eighth of the image's side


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


class Stem(nn.Module):
    """Maps at a quarter and an eighth of the side, for a plain ViT, whose own have one place for each patch."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.half_side, self.quarter, self.eighth = (
            nn.Sequential(*_convolution(a, b, stride=2)) for a, b in pairwise((channels, *STEM_WIDTHS))
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        quarter = self.quarter(self.half_side(images))
        return [quarter, self.eighth(quarter)]


class EncoderUNet(nn.Module):
    """A light decoder on any encoder that returns feature maps, finest first.

    It normalises by groups, because batch statistics cannot be clipped, noised or averaged like weights.
    """

    def __init__(self, encoder: nn.Module, widths: list[int], presence: bool, stem: Stem | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.stem = stem
        if stem:
            widths = [*STEM_WIDTHS[1:], widths[-1]]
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
        return nn.Sequential(*_convolution(inputs, outputs), *_convolution(outputs, outputs))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = channels_first(self.encoder, self.encoder(images))
        if self.stem:
            maps = [*self.stem(images), maps[-1]]
        x = maps[-1]
        for narrow, level, skip in zip(self.narrow, self.up, maps[-2::-1], strict=False):
            x = level(torch.cat([F.interpolate(narrow(x), skip.shape[2:]), skip], dim=1))
        logits = {"lesion": F.interpolate(self.head(x).float(), images.shape[2:], mode="bilinear")[:, 0]}
        if self.presence:
            logits["presence"] = self.presence(maps[-1].mean((2, 3))).float()[:, 0]
        return logits


def channels_first(encoder: nn.Module, maps: list[Tensor]) -> list[Tensor]:
    are_last = getattr(encoder, "output_fmt", None) == "NHWC"
    return [level.permute(0, 3, 1, 2) if are_last else level for level in maps]


def _convolution(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.GroupNorm(8, outputs), nn.ReLU(True)]
