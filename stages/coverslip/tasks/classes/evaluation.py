"""The baseline gives every case the classes' frequencies."""

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.conformal.across_sites import PROBABILITY_EDGES
from coverslip.core.arrays import Arrays
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.evaluation import Evaluating, repeated
from coverslip.tasks.classes.metrics import ClassMetrics, auc


class ClassEvaluating(Evaluating):
    metrics: ClassMetrics

    def baseline(self, outputs: Outputs) -> Arrays:
        labels = outputs.part("test")["label"].astype(int)
        frequencies = np.bincount(labels, minlength=len(outputs.facts.classes)) / len(labels)
        return {"probabilities": repeated(frequencies, len(outputs.cases))}

    def histograms(self, outputs: Outputs, cases: pd.DataFrame) -> np.ndarray:
        """For each contrast, its negative and its positive cases by their probability [contrasts, 2, bins]."""
        own = outputs.of(cases)
        truth = cases["label"].to_numpy()
        has_auc = self.metrics.ranked(own, truth, np.ones((1, len(cases))))
        contrasts = self.metrics.contrasts if has_auc else []
        counts = np.zeros((len(contrasts), 2, len(PROBABILITY_EDGES)), int)
        for index, positive in enumerate(contrasts):
            bins = np.searchsorted(PROBABILITY_EDGES, own["probabilities"][:, positive].sum(axis=1))
            np.add.at(counts[index], (np.isin(truth, positive).astype(int), bins), 1)
        return counts

    def from_histograms(self, counts: np.ndarray) -> dict[str, float]:
        positive, bins = np.indices((2, len(PROBABILITY_EDGES))).reshape(2, -1)
        return (
            {"auc": pd.Series(auc(bins, positive > 0, counts.reshape(len(counts), -1))).mean()} if len(counts) else {}
        )

    @staticmethod
    def label_groups(cohort: Cohort) -> pd.Categorical:
        return pd.Categorical.from_codes(cohort.cases["label"].astype(int), cohort.facts.classes)

    def by_class(self, sums: pd.DataFrame) -> pd.DataFrame:
        return self.metrics.recalls(sums)
