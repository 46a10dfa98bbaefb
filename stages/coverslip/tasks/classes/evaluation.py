"""The baseline gives every case the classes' frequencies."""

import numpy as np
import pandas as pd

from coverslip.core.arrays import Arrays
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.evaluation import Evaluating, repeated
from coverslip.tasks.classes.metrics import ClassMetrics


class ClassEvaluating(Evaluating):
    metrics: ClassMetrics

    def baseline(self, outputs: Outputs) -> Arrays:
        labels = outputs.part("test")["label"].astype(int)
        frequencies = np.bincount(labels, minlength=len(outputs.facts.classes)) / len(labels)
        return {"probabilities": repeated(frequencies, len(outputs.cases))}

    def by_class(self, sums: pd.DataFrame) -> pd.DataFrame:
        return self.metrics.recalls(sums)
