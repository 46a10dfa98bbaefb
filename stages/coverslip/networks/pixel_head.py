"""A mask from a frozen encoder's maps, with few enough weights to be trained under noise."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

UPSCALE = 4  # pixels of the mask along each place of the map


class PixelHead(nn.Module):
    """Takes square maps as bags [batch, places, features] in reading order, and gives logits of side `pixels`."""

    def __init__(self, features: int, width: int, pixels: int, presence: bool) -> None:
        super().__init__()
        self.pixels = pixels
        self.narrow = nn.Linear(features, width)
        last = nn.Conv2d(width, UPSCALE**2, 3, padding=1)
        self.spread = nn.Sequential(
            nn.GELU(), nn.Conv2d(width, width, 3, padding=1), nn.GELU(), last, nn.PixelShuffle(UPSCALE)
        )
        self.presence = nn.Linear(2 * features, 1) if presence else None
        nn.init.constant_(last.get_parameter("bias"), -2.5)  # about 8% of pixels are lesion

    def forward(self, maps: Tensor) -> dict[str, Tensor]:
        side = math.isqrt(maps.shape[1])
        # Standardising each channel within its image takes out much of the scanner, and needs no other image.
        centred = maps - maps.mean(1, keepdim=True)
        standard = centred * (centred.square().mean(1, keepdim=True) + 1e-5).rsqrt()
        coarse = self.spread(self.narrow(standard).mT.unflatten(2, (side, side))).float()
        logits = {"lesion": F.interpolate(coarse, (self.pixels, self.pixels), mode="bilinear")[:, 0]}
        if self.presence:
            pooled = torch.cat([maps.mean(1), maps.amax(1)], dim=1)
            logits["presence"] = self.presence(F.layer_norm(pooled, pooled.shape[1:])).float()[:, 0]
        return logits
