"""The learning rate, as a function of the run so far. With no state of its own, it resumes for free."""

import math

from coverslip.config.training import ScheduleSettings, TrainSettings


def scheduled_factor(epoch: float, settings: TrainSettings) -> float:
    """The share of the full learning rate after that many epochs, before any reduction on a plateau."""
    schedule = settings.schedule
    warm = min(1, 0.05 + epoch / schedule.warmup) if schedule.warmup else 1
    if schedule.name != "cosine":
        return warm
    return warm * (1 + math.cos(math.pi * epoch / (schedule.period or settings.epochs))) / 2


def plateau_factor(validation_losses: list[float], schedule: ScheduleSettings) -> float:
    """The product of the reductions made so far."""
    if schedule.name != "plateau":
        return 1.0
    factor = 1.0
    lowest = math.inf
    stalled = 0
    for loss in validation_losses:
        stalled = 0 if loss < lowest else stalled + 1
        lowest = min(lowest, loss)
        if stalled > schedule.patience:
            factor *= schedule.factor
            stalled = 0
    return factor
