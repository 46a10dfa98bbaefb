"""What judging a model on saved outputs takes, beyond the task's metrics."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.conformal import Answers, Rows
from coverslip.core.arrays import Arrays
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.metrics import Metrics


class Evaluating(ABC):
    among: dict[str, str] = {}  # terms that are about only some cases, each with the term that marks those cases

    def __init__(self, metrics: Metrics) -> None:
        self.metrics = metrics

    def terms(self, outputs: Outputs, cases: pd.DataFrame, answers: dict[str, Answers]) -> pd.DataFrame:
        """A row for each of `cases`, which have those `answers` by method."""
        terms = self.metrics.terms(outputs.of(cases), cases["label"].to_numpy())
        return pd.DataFrame(terms, cases.index, dtype=float)

    @abstractmethod
    def baseline(self, outputs: Outputs) -> Arrays:
        """Outputs for every case that ignore its image, made from the test part's labels alone.

        That hindsight favours the baseline, and lets any labelled cohort be judged by itself.
        """

    @staticmethod
    @abstractmethod
    def label_groups(cohort: Cohort) -> pd.Categorical:
        """Each case's truth as one of a few named groups, which the report counts."""

    def slow_metrics(self, outputs: Outputs, cases: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
        """Those that only the whole test part gets, for each row of weights [draws, n]."""
        return pd.DataFrame(index=range(len(weights)))

    def by_class(self, sums: pd.DataFrame) -> pd.DataFrame:
        """The recall of each class, where there are classes, for each row of sums."""
        return pd.DataFrame(index=sums.index)

    def case_columns(self, terms: pd.DataFrame) -> pd.DataFrame:
        """What the table of test cases shows of each one's terms."""
        return terms[[]]

    def histograms(self, outputs: Outputs, cases: pd.DataFrame) -> np.ndarray:
        """Counts on a fixed grid, which sites add up in place of ranking their cases together."""
        return np.zeros(0, int)

    def from_histograms(self, counts: np.ndarray) -> dict[str, float]:
        return {}

    def method_ratios(
        self, name: str, rows: Rows, answers: Answers, terms: pd.DataFrame
    ) -> dict[str, tuple[float, float]]:
        """What else one method's answers cost, each as a sum over a sum."""
        return {}

    def method_metrics(self, name: str, rows: Rows, answers: Answers, terms: pd.DataFrame) -> dict[str, Any]:
        ratios = self.method_ratios(name, rows, answers, terms)
        return {figure: above / (below or np.nan) for figure, (above, below) in ratios.items()}


def repeated(value: Any, count: int) -> np.ndarray:
    return np.broadcast_to(value, (count, *np.shape(value)))
