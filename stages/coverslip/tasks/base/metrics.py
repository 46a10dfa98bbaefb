"""A task's metrics, each defined once, for training curves and for reports alike.

Most are functions of sums over cases. Sums add up, so one formula serves a whole test part, one site, a bootstrap draw,
several processes, and hospitals that share no case.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from coverslip.core.arrays import Arrays


class Metrics(ABC):
    curves: dict[str, str]  # the metrics that training logs, by their names in the curves

    def __init__(self, classes: Sequence[str] = (), positive: Sequence[str] = ()) -> None:
        self.classes = list(classes)
        self.positive = list(positive)

    @property
    def named_positive(self) -> list[str]:
        """The classes that a reader must be told count as positive."""
        return self.positive

    @abstractmethod
    def terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        """Each case's terms [n], from a batch of outputs and its truth."""

    @abstractmethod
    def formulas(self, sums: pd.DataFrame) -> dict[str, pd.Series]:
        """The metrics for each row of summed terms."""

    def ranked(self, outputs: Mapping[str, np.ndarray], truth: np.ndarray, weights: np.ndarray) -> Arrays:
        """The metrics that rank cases, and so are no function of sums: one value for each row of weights [..., n]."""
        return {}

    def shares(self) -> dict[str, list[str]]:
        """The metrics that are shares of some cases, each with the terms that count those cases."""
        return {}

    def curve_terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        """The terms that the curves need. They are computed, and leave a hospital, after every epoch."""
        return self.terms(outputs, truth)

    def of_curves(self, sums: Mapping[str, float]) -> dict[str, float]:
        return self.of(sums)

    def table(self, sums: pd.DataFrame) -> pd.DataFrame:
        """`formulas`, with NaN where a metric is undefined."""
        return pd.DataFrame(self.formulas(sums)).replace([np.inf, -np.inf], np.nan)

    def of(self, sums: Mapping[str, float] | pd.Series) -> dict[str, float]:
        return self.table(pd.DataFrame([dict(sums)], dtype=float)).iloc[0].to_dict()
