"""A whole network: normalisation, a backbone, and what its task puts on top."""

from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from coverslip.learning.backbones import Blueprint, look_up, own_backbone, timm_backbone
from coverslip.learning.settings import PUBLISHED_UNET, TrainSettings
from coverslip.learning.tasks import TASKS
from coverslip.learning.unets import EncoderUNet, PublishedUNet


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


class Network(nn.Module):
    """Takes prepared uint8 images [batch, H, W, channels] and returns raw outputs by name."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        task: str,
        classes: int,
        settings: TrainSettings,
        blueprint: Blueprint,
        pretrained: bool = False,
        code: Path | None = None,
    ) -> None:
        super().__init__()
        self.task, self.settings = TASKS[task](settings, classes), settings
        self.description: dict[str, Any] = {"task": task, "classes": classes, "blueprint": asdict(blueprint)}
        self.description["settings"] = settings.model_dump(include=set(TrainSettings.model_fields))
        self.channels = 1 if settings.image.grey else 3
        for name, colours in (("mean", blueprint.mean), ("std", blueprint.std)):
            values = 255 * torch.tensor(colours, dtype=torch.float32)
            self.register_buffer(name, values.mean() if settings.image.grey else values, persistent=False)
        self.body = self._body(blueprint, pretrained, code)
        self.to(memory_format=torch.channels_last)

    @classmethod
    def untrained(cls, task: str, classes: int, settings: TrainSettings) -> Self:
        """The network that training starts from."""
        network = settings.network
        torch.manual_seed(settings.seed)
        blueprint = look_up(network, settings.image.pixels)
        return cls(task, classes, settings, blueprint, network.pretrained, Path(network.code) if network.code else None)

    @classmethod
    def described(cls, description: dict[str, Any], code: Path | None = None) -> Self:
        """The network with that `description`, offline and still without its weights."""
        settings = TrainSettings.parse(description["settings"], "train")
        blueprint = Blueprint(**description["blueprint"])
        return cls(description["task"], description["classes"], settings, blueprint, code=code)

    def _body(self, blueprint: Blueprint, pretrained: bool, code: Path | None) -> nn.Module:
        network, outputs = self.settings.network, self.task.outputs
        if network.name == PUBLISHED_UNET:
            return PublishedUNet(self.channels, network.dropout)
        if code:
            backbone = own_backbone(code, network.name.rpartition(":")[2], pretrained)
        else:
            shape = {"num_classes": 0} if outputs else {"features_only": True}
            backbone = timm_backbone(blueprint, network.name if pretrained else None, in_chans=self.channels, **shape)
        with torch.no_grad():
            features = backbone.eval()(torch.zeros(1, self.channels, *[self.settings.image.pixels] * 2))
        if outputs:
            return Scorer(backbone, [features.shape[1], *network.head, outputs], network.dropout)
        axis = 3 if getattr(backbone, "output_fmt", None) == "NHWC" else 1
        return EncoderUNet(backbone, [level.shape[axis] for level in features], network.presence)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.body(((images - self.mean) / self.std).permute(0, 3, 1, 2))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if self.settings.network.freeze_batchnorm and isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def weights(self) -> dict[str, np.ndarray]:
        """Parameters and statistics. On a CPU these are views, which training goes on to change."""
        return {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}

    def load(self, weights: dict[str, np.ndarray]) -> Self:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return self
