"""A point estimate, two quantiles, or all three. The network learns them on a scale near 1, whatever their unit."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from coverslip.cohort.cases import Cohort, ModelFacts
from coverslip.config.training import LossSettings
from coverslip.networks.description import Target
from coverslip.tasks.base.learning import Learning, Tensors

SCALE_IN_DEVIATIONS = 4  # so that any score spreads about as one from 0 to 1 does, and one recipe serves all

POINT_LOSSES: dict[str, Callable[[Tensor, Tensor, LossSettings], Tensor]] = {
    "l1": lambda said, truth, _: (said - truth).abs(),
    "mse": lambda said, truth, _: (said - truth) ** 2,
    "huber": lambda said, truth, loss: F.huber_loss(said, truth, reduction="none", delta=loss.huber_delta),
}


class ScoreLearning(Learning):
    @classmethod
    def declared_target(cls, facts: ModelFacts) -> Target:
        assert facts.range  # `check_model` insists on one
        low, high = facts.range
        return Target(offset=low, scale=high - low, range=facts.range)

    @classmethod
    def target_of(cls, cohort: Cohort) -> Target:
        if cohort.facts.range == (0, 1):
            return cls.declared_target(cohort.facts)
        labels = cohort.part("train")["label"]
        # Rounded, because a median is one patient's score and the model folder keeps it.
        scale = float(f"{SCALE_IN_DEVIATIONS * labels.std(ddof=0):.2g}") or 1
        return Target(offset=round(labels.median() / scale, 1) * scale, scale=scale, range=cohort.facts.range)

    @property
    def has_point(self) -> bool:
        return self.settings.network.outputs != "quantiles"

    @property
    def has_quantiles(self) -> bool:
        return self.settings.network.outputs != "point"

    @property
    def width(self) -> int:
        return self.has_point + 2 * self.has_quantiles

    def losses(self, raw: Tensors, truth: Tensor) -> Tensor:
        scaled = (truth - self.target.offset) / self.target.scale
        losses = torch.zeros_like(truth)
        if self.has_point:
            point_losses = POINT_LOSSES[self.loss.name](raw["values"][:, 0], scaled, self.loss)
            losses = losses + self._band_weights(truth) * point_losses
        if self.has_quantiles:
            low, high = raw["values"][:, -2:].unbind(1)
            for level, quantile in zip(self.loss.quantiles, (low, high), strict=True):
                losses = losses + torch.maximum(level * (scaled - quantile), (level - 1) * (scaled - quantile))
            losses = losses + self.loss.crossing_penalty * F.relu(low - high)
        return losses

    def _band_weights(self, truth: Tensor) -> Tensor:
        weights = torch.ones_like(truth)
        for low, high, weight in reversed(self.loss.bands):
            weights = torch.where((low <= truth) & (truth <= high), weight, weights)
        return weights

    def read(self, raw: Tensors) -> Tensors:
        values = self.target.offset + self.target.scale * raw["values"]
        prediction = values[:, 0] if self.has_point else values.mean(1)
        outputs = {"prediction": prediction.clamp(*self.target.range) if self.target.range else prediction}
        if self.has_quantiles:
            outputs |= {"quantile_low": values[:, -2], "quantile_high": values[:, -1]}
        return outputs
