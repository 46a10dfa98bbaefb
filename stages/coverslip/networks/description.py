"""All that rebuilding a network takes, with no download and no torch."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from coverslip.config.training import TrainSettings


class Blueprint(BaseModel):
    """A backbone. Its colours are ImageNet's unless it states others."""

    architecture: str
    arguments: dict[str, Any] = {}
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    may_add_stem: bool = True  # for a U-Net, where all the backbone's maps are of one size


class Target(BaseModel):
    """What a network is to say. A score is `offset + scale * output`, within `range`."""

    classes: list[str] = []
    offset: float = 0
    scale: float = 1
    range: tuple[float, float] | None = None


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    task: str
    target: Target
    blueprint: Blueprint
    settings: TrainSettings
    features: int | None = None  # their width, for a network that takes them
