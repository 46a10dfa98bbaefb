"""How near the prediction lies to the true score."""

import numpy as np
import pandas as pd

from coverslip.core.arrays import Arrays
from coverslip.tasks.base.metrics import Metrics


class ScoreMetrics(Metrics):
    curves = {name: name for name in ("mse", "r2")}

    def terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        truth = truth.astype(float)
        error = outputs["prediction"] - truth
        return {"cases": np.ones(len(truth)), "absolute": abs(error), "squared": error**2, "y": truth, "y2": truth**2}

    def formulas(self, sums: pd.DataFrame) -> dict[str, pd.Series]:
        variation = sums.y2 - sums.y**2 / sums.cases
        variation = variation.where(variation > 1e-12 * sums.y2)  # equal scores leave only rounding
        return {"r2": 1 - sums.squared / variation, "mae": sums.absolute / sums.cases, "mse": sums.squared / sums.cases}


def pk(truth: np.ndarray, prediction: np.ndarray) -> float:
    """(C + T/2) / (C + D + T) over pairs with different true scores: concordant, discordant, and tied."""
    from scipy.stats import kendalltau  # slow to import, and training has no use for it

    def untied_pairs(values: np.ndarray) -> float:
        return (len(values) ** 2 - (np.unique(values, return_counts=True)[1].astype(float) ** 2).sum()) / 2

    true_pairs = untied_pairs(truth)
    predicted_pairs = untied_pairs(prediction)
    if not (true_pairs and predicted_pairs):
        return 0.5 if true_pairs else np.nan
    # Kendall's tau-b is (C - D) over the geometric mean of the two counts of untied pairs.
    return float(1 + kendalltau(truth, prediction).statistic * np.sqrt(predicted_pairs / true_pairs)) / 2
