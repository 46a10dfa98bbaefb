"""Images differ in whether they have a lesion at all."""

import numpy as np
import pandas as pd

from coverslip.tasks.base.sampling import Sampling


class MaskSampling(Sampling):
    def strata(self, cases: pd.DataFrame) -> pd.Series:
        return cases.groupby("unit")["lesion_share"].max() > 0

    def repeats(self, training: pd.DataFrame) -> pd.Series:
        lesion_free = self.settings.oversample.lesion_free
        return pd.Series(np.where(training["lesion_share"] > 0, 1, lesion_free), training.index)
