"""Gated attention over a bag of tile features (Ilse, Tomczak and Welling, arXiv 1802.04712)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class GatedAttention(nn.Module):
    """Takes bags [batch, tiles, features], padded with rows of zeros, and gives one vector a bag.

    Each tile is normalised by itself, so the network keeps no statistics of its training cases.
    """

    def __init__(self, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Linear(features, width), nn.GELU(), nn.Dropout(dropout))
        self.gate = nn.Linear(width, 2 * width)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, bags: Tensor) -> Tensor:
        tiles, attention = self.attend(bags)
        return (attention[:, None] @ tiles)[:, 0]

    def attend(self, bags: Tensor) -> tuple[Tensor, Tensor]:
        """Each tile's narrowed features, and its share of the attention."""
        tiles = self.narrow(F.layer_norm(bags, bags.shape[-1:]))
        content, gate = self.gate(tiles).chunk(2, dim=-1)
        scores = self.score(content.tanh() * gate.sigmoid())[..., 0]
        padding = (bags == 0).all(-1)
        return tiles, scores.masked_fill(padding, torch.finfo(scores.dtype).min).softmax(1)
