"""The baseline gives every case the mean score."""

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.conformal.coverage import score_ranges
from coverslip.core.arrays import Arrays
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.evaluation import Evaluating, repeated
from coverslip.tasks.score.metrics import pk


class ScoreEvaluating(Evaluating):
    def baseline(self, outputs: Outputs) -> Arrays:
        labels = outputs.part("test")["label"]
        low, high = labels.quantile([0.05, 0.95])
        usual = {"prediction": labels.mean(), "quantile_low": low, "quantile_high": high}
        return {name: repeated(value, len(outputs.cases)) for name, value in usual.items()}

    @staticmethod
    def label_groups(cohort: Cohort) -> pd.Categorical:
        names, codes = score_ranges(cohort.cases["label"].to_numpy())
        return pd.Categorical(np.array(names)[codes], list(dict.fromkeys(names)))

    def slow_metrics(self, outputs: Outputs, cases: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
        pairs = np.array([cases["label"], outputs.of(cases)["prediction"]])
        return pd.DataFrame({"pk": [pk(*np.repeat(pairs, drawn.astype(int), axis=1)) for drawn in weights]})
