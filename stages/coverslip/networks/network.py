"""A whole network: normalisation, a backbone, and what its task puts on top."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from coverslip.cohort.cases import Cohort, ModelFacts
from coverslip.config.training import TrainSettings
from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.networks.backbones import Backbones, look_up
from coverslip.networks.description import Description, Target
from coverslip.tasks import part_class
from coverslip.tasks.base.learning import Learning


class Network(nn.Module):
    """Takes uint8 images [batch, H, W, channels] or bags [batch, tiles, features], and returns raw outputs by name."""

    mean: Tensor
    std: Tensor

    def __init__(self, description: Description, code: Path | None = None, pretrained: bool = False) -> None:
        """Offline and with random weights, unless it is `pretrained`."""
        super().__init__()
        self.description = description
        self.settings = settings = description.settings
        self.task = part_class(description.task, Learning)(description)
        for name in ("mean", "std"):
            values = 255 * torch.tensor(getattr(description.blueprint, name), dtype=torch.float32)
            self.register_buffer(name, values.mean() if settings.image.grey else values, persistent=False)
        self.body = self.task.body(Backbones(description.blueprint, settings, code, pretrained, description.features))
        self.to(memory_format=torch.channels_last)

    @classmethod
    def untrained(
        cls, task: str, target: Target, settings: TrainSettings, features: int | None = None, download: bool = True
    ) -> Self:
        """The network that training starts from. One on features needs their width."""
        torch.manual_seed(settings.seed)
        description = Description(
            task=task, target=target, blueprint=look_up(settings), settings=settings.own(), features=features
        )
        return cls(description, settings.network.code, download and settings.network.pretrained)

    @classmethod
    def for_cohort(cls, cohort: Cohort, settings: TrainSettings) -> Self:
        facts = cohort.facts
        if settings.hides_labels:
            return cls.for_facts(facts, settings)
        return cls.untrained(facts.task, part_class(facts.task, Learning).target_of(cohort), settings, _width(facts))

    @classmethod
    def for_facts(cls, facts: ModelFacts, settings: TrainSettings, download: bool = True) -> Self:
        """Without a look at any case."""
        target = part_class(facts.task, Learning).declared_target(facts)
        return cls.untrained(facts.task, target, settings, _width(facts), download)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        if self.settings.network.on_features:
            return self.body(images.float())
        return self.body(((images - self.mean) / self.std).permute(0, 3, 1, 2))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if self.settings.network.freeze_batchnorm and isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def backbone_parameters(self) -> list[nn.Parameter]:
        """Those that training starts from a pretrained network's."""
        network = self.settings.network
        return list(next(self.body.children()).parameters()) if network.pretrained and not network.on_features else []

    def require_frozen_statistics(self) -> None:
        if any(getattr(module, "track_running_stats", False) and module.training for module in self.train().modules()):
            raise CoverslipError(
                "BatchNorm statistics cannot be federated or kept private: set train.network.freeze_batchnorm to true"
            )

    def weights(self) -> Arrays:
        """Parameters and statistics. On a CPU these are views, which training goes on to change."""
        return {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}

    def load(self, weights: Arrays) -> Self:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return self


def _width(facts: ModelFacts) -> int | None:
    return facts.features.width if facts.features else None
