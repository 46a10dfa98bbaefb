"""The learning rate, as a function of the run so far. With no state of its own, it resumes for free."""

import math

from coverslip.learning.settings import ScheduleSettings, TrainSettings


def rate_at(epoch: float, settings: TrainSettings) -> float:
    """The share of the full learning rate after that many epochs, before any cut on a plateau."""
    schedule = settings.schedule
    warm = min(1, 0.05 + epoch / schedule.warmup) if schedule.warmup else 1
    if schedule.name != "cosine":
        return warm
    return warm * (1 + math.cos(math.pi * epoch / (schedule.period or settings.epochs))) / 2


def plateau_cut(validation_losses: list[float], schedule: ScheduleSettings) -> float:
    """The product of the cuts made so far."""
    cut, lowest, stalled = 1.0, math.inf, 0
    for loss in validation_losses if schedule.name == "plateau" else []:
        lowest, stalled = (loss, 0) if loss < lowest else (lowest, stalled + 1)
        if stalled > schedule.patience:
            cut, stalled = cut * schedule.factor, 0
    return cut
