"""How much better a model does than a baseline that ignores the image.

A guarantee holds for any model, however poor, so a kept promise says nothing of whether the answers are worth having.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from coverslip.conformal import Rows
from coverslip.conformal.resplits import weighted_mean
from coverslip.evaluation.bootstrap import intervals, resampled
from coverslip.evaluation.measures import Measures


class Gain(NamedTuple):
    """A difference on the same patients, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def in_metric(cls, metric: str, model: Measures, other: Measures) -> Self:
        return cls(model.values[metric] - other.values[metric], *intervals(model.draws - other.draws)[metric])

    @classmethod
    def in_mean(cls, gains: np.ndarray, rows: Rows) -> Self:
        """From each row's own gain in the size of its answer."""
        draws = resampled(
            lambda drawn: pd.DataFrame({"mean": weighted_mean(gains, drawn * rows.size_weights)}), rows.patients
        )
        return cls(float(weighted_mean(gains, rows.size_weights)), *intervals(draws)["mean"])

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
