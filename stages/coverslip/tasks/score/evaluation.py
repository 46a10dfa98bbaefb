"""The baseline gives every case the mean score."""

import pandas as pd

from coverslip.core.arrays import Arrays
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.evaluation import Evaluating, repeated
from coverslip.tasks.score.metrics import pk


class ScoreEvaluating(Evaluating):
    def baseline(self, outputs: Outputs) -> Arrays:
        labels = outputs.part("calibration")["label"]
        low, high = labels.quantile([0.05, 0.95])
        usual = {"prediction": labels.mean(), "quantile_low": low, "quantile_high": high}
        return {name: repeated(value, len(outputs.cases)) for name, value in usual.items()}

    def further_metrics(self, outputs: Outputs, cases: pd.DataFrame) -> dict[str, float]:
        return {"pk": pk(cases["label"].to_numpy(), outputs.of(cases)["prediction"])}
