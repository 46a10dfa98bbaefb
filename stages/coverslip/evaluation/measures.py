"""One model's metrics on some cases, as they are and in each bootstrap draw."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from coverslip.conformal import Answers
from coverslip.evaluation.bootstrap import intervals, resampled, weighted_sums
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.evaluation import Evaluating


@dataclass(frozen=True)
class Measures:
    task: Evaluating
    outputs: Outputs
    terms: pd.DataFrame  # a row a case, indexed as `outputs` is

    @classmethod
    def of(cls, task: Evaluating, outputs: Outputs, part: str, answers: dict[str, Answers] | None = None) -> Self:
        return cls(task, outputs, task.terms(outputs, outputs.part(part), answers or {}))

    @cached_property
    def cases(self) -> pd.DataFrame:
        return self.outputs.cases.loc[self.terms.index]

    @cached_property
    def values(self) -> dict[str, float]:
        return self._table(np.ones((1, len(self.terms)))).iloc[0].to_dict()

    @cached_property
    def draws(self) -> pd.DataFrame:
        return resampled(self._table, self.cases["unit"])

    def by_site(self) -> dict[str, Self]:
        by_site = self.terms.groupby(self.cases["site"])
        return {site: type(self)(self.task, self.outputs, terms) for site, terms in by_site}

    def slow(self, weights: np.ndarray) -> pd.DataFrame:
        return self.task.slow_metrics(self.outputs, self.cases, weights)

    def estimates(self, statistic: Callable[[np.ndarray], pd.DataFrame]) -> dict[str, list[float]]:
        """Each column of a statistic, such as `slow` or `by_class`, and its interval."""
        values = statistic(np.ones((1, len(self.terms))))
        bounds = {} if values.empty else intervals(resampled(statistic, self.cases["unit"]))
        return {name: [value, *bounds[name]] for name, value in values.iloc[0].items()}

    def widened(self, metric: str, bounds: list[float]) -> list[float]:
        """Where every patient was right, or none, so is every draw. The exact bound then says how little that shows."""
        counting = self.task.metrics.shares().get(metric)
        if not counting or bounds not in ([0, 0], [1, 1]):
            return bounds
        patients = (self.terms[counting] > 0).groupby(self.cases["unit"]).any().sum()
        least = 0.025 ** (1 / patients[patients > 0].min())
        return [least, 1.0] if bounds[0] else [0.0, 1 - least]

    def by_class(self, weights: np.ndarray) -> pd.DataFrame:
        return self.task.by_class(weighted_sums(self.terms, weights))

    def _table(self, weights: np.ndarray) -> pd.DataFrame:
        metrics = self.task.metrics
        truth = self.outputs.answering.labels(self.cases).to_numpy()
        ranked = pd.DataFrame(metrics.ranked(self.outputs.of(self.cases), truth, weights), range(len(weights)))
        return ranked.join(metrics.table(weighted_sums(self.terms, weights)))
