"""What a task's network puts on its backbone, and what it is trained to do. The one part that needs torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor, nn

from coverslip.cohort.cases import Cohort, ModelFacts
from coverslip.config.training import ImageSettings, TrainSettings
from coverslip.core.arrays import Arrays
from coverslip.networks.backbones import Backbones
from coverslip.networks.description import Description, Target
from coverslip.networks.heads import Scorer
from coverslip.tasks import part_class
from coverslip.tasks.base.metrics import Metrics

Tensors = dict[str, Tensor]


class Learning(ABC):
    """As it stands, for an answer of a few numbers to an image."""

    def __init__(self, description: Description) -> None:
        self.settings = description.settings
        self.loss = description.settings.loss
        self.target = description.target
        self.metrics = part_class(description.task, Metrics)(self.target.classes)

    @classmethod
    def declared_target(cls, facts: ModelFacts) -> Target:
        """Without a look at any label."""
        return Target(classes=facts.classes)

    @classmethod
    def target_of(cls, cohort: Cohort) -> Target:
        return cls.declared_target(cohort.facts)

    @classmethod
    def choices(cls, histories: list[list[dict[str, float]]], settings: TrainSettings) -> dict[str, str]:
        """Whatever is chosen from the networks' validation curves, beyond the epoch. The model's facts keep it."""
        return {}

    @property
    def width(self) -> int:
        """How many numbers the head gives."""
        return len(self.target.classes)

    def body(self, backbones: Backbones) -> nn.Module:
        backbone, features = backbones.pooled()
        return Scorer(backbone, [features, *self.settings.network.head, self.width], self.settings.network.dropout)

    @staticmethod
    def prepared_truth(case: Any, shape: tuple[int, ...], settings: ImageSettings) -> np.ndarray:
        """What the loss compares a row of the table of cases with, given its picture's shape."""
        return np.array(case.label, np.float32)

    @staticmethod
    def augmented(
        augment: Callable[..., Arrays], image: np.ndarray, truth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return augment(image=image)["image"], truth

    def unflipped(self, raw: Tensors, axes: list[int]) -> Tensors:
        """The raw outputs for a flipped batch, as they would be for the batch itself."""
        return raw

    @abstractmethod
    def losses(self, raw: Tensors, truth: Tensor) -> Tensor:
        """One loss a case, so that a batch can be divided among processes."""

    @abstractmethod
    def read(self, raw: Tensors) -> Tensors:
        """The outputs that are saved."""

    def validation_terms(self, raw: Tensors, truth: Tensor) -> pd.DataFrame:
        """A row a case, whose sums `validation` reads."""
        outputs = {name: values.numpy(force=True) for name, values in self.read(raw).items()}
        terms = self.metrics.curve_terms(outputs, truth.numpy(force=True))
        return pd.DataFrame(terms | {"loss": self.losses(raw, truth).numpy(force=True)}, dtype=float)

    def validation(self, sums: dict[str, float]) -> dict[str, float]:
        """An epoch's validation columns. A metric that is undefined counts as 0."""
        metrics = self.metrics.of_curves(sums)
        curves = {f"val_{curve}": float(np.nan_to_num(metrics[name])) for curve, name in self.metrics.curves.items()}
        return {"val_loss": sums["loss"] / sums["cases"]} | curves
