"""What differs between tasks while learning: the outputs, the loss and the validation figures."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from coverslip.learning.settings import TrainSettings

Raw = dict[str, Tensor]
PRESENCE_WEIGHT = 0.3  # against the mask's loss; chosen on validation


class Task(ABC):
    metric: str  # chooses the best epoch
    outputs = 0  # numbers an image; none where the output is a map

    def __init__(self, settings: TrainSettings, classes: int) -> None:
        self.settings = settings.loss

    @abstractmethod
    def losses(self, raw: Raw, targets: Tensor) -> Tensor:
        """One loss a case, so that a batch can be divided among processes."""

    @abstractmethod
    def read(self, raw: Raw) -> Raw:
        """The outputs that are saved."""

    @abstractmethod
    def tally(self, outputs: Raw, targets: Tensor) -> Tensor:
        """Terms [cases, k] whose means give the validation figures. Their sums add up over processes and sites."""

    @abstractmethod
    def figures(self, means: np.ndarray) -> dict[str, float]:
        """The validation figures, from the means of `tally`."""

    def validation(self, sums: np.ndarray) -> dict[str, float]:
        """An epoch's validation columns, from sums of: one, the loss, and the terms of `tally`."""
        means = sums / sums[0]
        figures = {"loss": means[1]} | self.figures(means[2:])
        return {f"val_{name}": float(value) for name, value in figures.items()}


class Grading(Task):
    metric = "qwk"

    def __init__(self, settings: TrainSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.cumulative = self.settings.name == "cumulative"
        self.outputs = classes - self.cumulative

    def losses(self, raw: Raw, targets: Tensor) -> Tensor:
        logits, smoothing = raw["values"], self.settings.label_smoothing
        if not self.cumulative:
            return F.cross_entropy(logits, targets.long(), reduction="none", label_smoothing=smoothing)
        above = (targets[:, None] > torch.arange(self.outputs, device=targets.device)).float()
        smoothed = above * (1 - smoothing) + smoothing / 2
        return F.binary_cross_entropy_with_logits(logits, smoothed, reduction="none").sum(1)

    def read(self, raw: Raw) -> Raw:
        if not self.cumulative:
            return {"probabilities": raw["values"].softmax(1)}
        above = raw["values"].sigmoid().sort(1, descending=True).values
        return {"probabilities": F.pad(above, (1, 0), value=1) - F.pad(above, (0, 1))}

    def tally(self, outputs: Raw, targets: Tensor) -> Tensor:
        grades = outputs["probabilities"].argmax(1).float()
        return torch.stack([grades == targets, (grades - targets) ** 2, grades**2 + targets**2, grades, targets], 1)

    def figures(self, means: np.ndarray) -> dict[str, float]:
        accuracy, error, squares, grade, target = means
        by_chance = squares - 2 * grade * target
        return {"accuracy": accuracy, "qwk": 1 - error / by_chance if by_chance > 0 else 0}


class Cellularity(Task):
    metric = "r2"

    def __init__(self, settings: TrainSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.point, self.quantiles = settings.network.outputs != "quantiles", settings.network.outputs != "point"
        self.outputs = self.point + 2 * self.quantiles

    def losses(self, raw: Raw, targets: Tensor) -> Tensor:
        losses = torch.zeros_like(targets)
        if self.point:
            losses = losses + self._band_weights(targets) * self._point_losses(raw["values"][:, 0], targets)
        if self.quantiles:
            low, high = raw["values"][:, -2:].unbind(1)
            for level, quantile in zip(self.settings.quantiles, (low, high), strict=True):
                losses = losses + torch.maximum(level * (targets - quantile), (level - 1) * (targets - quantile))
            losses = losses + self.settings.crossing_penalty * F.relu(low - high)
        return losses

    def _point_losses(self, prediction: Tensor, targets: Tensor) -> Tensor:
        if self.settings.name == "huber":
            return F.huber_loss(prediction, targets, reduction="none", delta=self.settings.huber_delta)
        return (prediction - targets).abs() ** (2 if self.settings.name == "mse" else 1)

    def _band_weights(self, targets: Tensor) -> Tensor:
        weights = torch.ones_like(targets)
        for low, high, weight in reversed(self.settings.bands):
            weights = torch.where((low <= targets) & (targets <= high), weight, weights)
        return weights

    def read(self, raw: Raw) -> Raw:
        values = raw["values"]
        outputs = {"prediction": (values[:, 0] if self.point else values.mean(1)).clamp(0, 1)}
        if self.quantiles:
            outputs |= {"quantile_low": values[:, -2], "quantile_high": values[:, -1]}
        return outputs

    def tally(self, outputs: Raw, targets: Tensor) -> Tensor:
        return torch.stack([(outputs["prediction"] - targets) ** 2, targets**2, targets], 1)

    def figures(self, means: np.ndarray) -> dict[str, float]:
        error, square, target = means
        variance = square - target**2
        return {"mse": error, "r2": 1 - error / variance if variance > 0 else 0}


class Segmentation(Task):
    metric = "dice"

    def losses(self, raw: Raw, targets: Tensor) -> Tensor:
        losses = self._mask_losses(raw["lesion"], targets)
        if "background" in raw:
            losses = (losses + self._mask_losses(raw["background"], 1 - targets)) / 2
        if "presence" in raw:
            # A hinge stops pushing once it is right. Under cross-entropy, a site whose every image has a lesion
            # pushes for ever, and a federation never learns to say "none".
            sign = 2 * targets.amax((1, 2)) - 1
            losses = losses + PRESENCE_WEIGHT * F.relu(1 - sign * raw["presence"])
        return losses

    def _mask_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        cross_entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean((1, 2))
        if self.settings.name == "cross_entropy":
            return cross_entropy
        miss_weight = self.settings.miss_weight if self.settings.name == "tversky" else 0.5  # at 0.5 it is Dice
        drawn = logits.sigmoid()
        weighted_area = miss_weight * targets.sum((1, 2)) + (1 - miss_weight) * drawn.sum((1, 2))
        tversky = ((drawn * targets).sum((1, 2)) + 1) / (weighted_area + 1)
        return 1 - tversky + self.settings.cross_entropy_weight * cross_entropy

    def read(self, raw: Raw) -> Raw:
        # No pixel is likelier to be lesion than the image is to hold one.
        return {"logits": raw["lesion"].minimum(raw["presence"][:, None, None]) if "presence" in raw else raw["lesion"]}

    def tally(self, outputs: Raw, targets: Tensor) -> Tensor:
        mask = (outputs["logits"] > 0).float()
        dice = 2 * (mask * targets).sum((1, 2)) / (mask + targets).sum((1, 2)).clamp(min=1)
        return torch.stack([(mask == targets).float().mean((1, 2)), dice, targets.amax((1, 2))], 1)

    def figures(self, means: np.ndarray) -> dict[str, float]:
        accuracy, dice, with_lesion = means
        return {"accuracy": accuracy, "dice": dice / with_lesion if with_lesion else 0}


TASKS: dict[str, type[Task]] = {"grading": Grading, "cellularity": Cellularity, "segmentation": Segmentation}
