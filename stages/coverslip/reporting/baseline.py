"""A predictor that ignores the image, against which a model's answers are weighed.

A guarantee holds for any model, however poor, so a kept promise says nothing of whether the answers are worth having.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from coverslip.conformal import mask_curves
from coverslip.core.arrays import Arrays
from coverslip.inference.outputs import Outputs


class Gain(NamedTuple):
    """By how much a model does better than the baseline on the same patients, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def pooled(cls, gains: Sequence[Self], weights: Sequence[float]) -> Self:
        """Over sites that share no patient, so that their errors are independent."""
        values, lows, highs = np.array(gains, float).T
        shares = np.divide(weights, np.sum(weights))
        mean = float(shares @ values)
        below, above = (float(np.linalg.norm(shares * (ends - values))) for ends in (lows, highs))
        return cls(mean, mean - below, mean + above)

    @property
    def is_shown(self) -> bool:
        return self.low > 0


def baseline_outputs(outputs: Outputs) -> Outputs:
    """The same cases, each answered from the calibration part's labels alone."""
    known, count = outputs.part("calibration"), len(outputs.cases)
    if "logits" in outputs.arrays:
        return replace(outputs, arrays=_usual_mask(outputs.arrays["truth"], known.index.to_numpy()))
    if classes := outputs.facts.get("classes"):
        usual = {"probabilities": np.bincount(known["label"].astype(int), minlength=len(classes)) / len(known)}
    else:
        low, high = known["label"].quantile([0.05, 0.95])
        usual = {"prediction": known["label"].mean(), "quantile_low": low, "quantile_high": high}
    return replace(outputs, arrays={name: _repeated(np.asarray(value), count) for name, value in usual.items()})


def _usual_mask(truths: np.ndarray, known: np.ndarray) -> Arrays:
    """Where lesions usually lie, cut where that gives the known ones the best Dice."""
    lesions = truths[known][truths[known].any(axis=(1, 2))]
    frequency = (lesions.sum(axis=0) + 0.1) / (len(lesions) + 1)

    def dice(level: float) -> float:
        mask = frequency > level
        return ((mask & lesions).sum(axis=(1, 2)) / (mask.sum() + lesions.sum(axis=(1, 2)))).sum()

    logits = np.log(frequency / max(np.linspace(0.05, 0.95, 19) * frequency.max(), key=dice)).astype(np.float32)
    missed, area = np.array([mask_curves(logits, truth) for truth in truths]).swapaxes(0, 1)
    return {"logits": _repeated(logits, len(truths)), "missed": missed, "area": area}


def _repeated(value: np.ndarray, count: int) -> np.ndarray:
    return np.broadcast_to(value, (count, *value.shape))
