"""The cumulative loss asks, for each grade but the highest, whether the case lies above it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from coverslip.config.training import TrainSettings
from coverslip.tasks.base.learning import Tensors
from coverslip.tasks.classes.learning import ClassLearning


class GradeLearning(ClassLearning):
    @classmethod
    def choices(cls, histories: list[list[dict[str, float]]], settings: TrainSettings) -> dict[str, str]:
        """One epoch's validation is noisy, so the later half of every network's epochs counts."""
        if settings.single_grade != "auto":
            return {"single_grade": "mean"} if settings.single_grade == "mean" else {}
        later = [row for history in histories for row in history[len(history) // 2 :]]
        gain = sum(row["val_qwk_of_mean"] - row["val_qwk"] for row in later)
        return {"single_grade": "mean" if gain >= 0 else "likeliest"}

    @property
    def cumulative(self) -> bool:
        return self.loss.name == "cumulative"

    @property
    def width(self) -> int:
        return super().width - 1 if self.cumulative else super().width

    def losses(self, raw: Tensors, truth: Tensor) -> Tensor:
        if not self.cumulative:
            return super().losses(raw, truth)
        above = (truth[:, None] > torch.arange(self.width, device=truth.device)).float()
        smoothed = above * (1 - self.loss.label_smoothing) + self.loss.label_smoothing / 2
        return F.binary_cross_entropy_with_logits(raw["values"], smoothed, reduction="none").sum(1)

    def read(self, raw: Tensors) -> Tensors:
        if not self.cumulative:
            return super().read(raw)
        above = raw["values"].sigmoid().sort(1, descending=True).values
        return {"probabilities": F.pad(above, (1, 0), value=1) - F.pad(above, (0, 1))}
