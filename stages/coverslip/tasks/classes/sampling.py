"""A patient counts under their highest class."""

import pandas as pd

from coverslip.tasks.base.sampling import Sampling


class ClassSampling(Sampling):
    def strata(self, cases: pd.DataFrame) -> pd.Series:
        return cases.groupby("unit")["label"].max()

    def repeats(self, training: pd.DataFrame) -> pd.Series:
        labels = training["label"]
        if not self.settings.oversample.balance:
            return pd.Series(1.0, training.index)
        return len(labels) / labels.nunique() / labels.map(labels.value_counts())
