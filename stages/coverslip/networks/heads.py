"""What turns a backbone's features into a few numbers."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class Scorer(nn.Module):
    """A few numbers for a whole image."""

    def __init__(self, backbone: nn.Module, widths: list[int], dropout: float) -> None:
        super().__init__()
        self.backbone = backbone
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(widths[:-1]):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)]
        last = nn.Linear(widths[-2], widths[-1])
        nn.init.normal_(last.weight, std=1e-3)  # large first errors would tear up the pretrained features
        self.head = nn.Sequential(*layers or [nn.Dropout(dropout)], last)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        features = self.backbone(images).float()
        with torch.autocast(images.device.type, enabled=False):  # 16 bits would round a score to three digits
            return {"values": self.head(features)}
