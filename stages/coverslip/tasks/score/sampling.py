"""Quantile bins for the split, and the published oversampling."""

import numpy as np
import pandas as pd

from coverslip.tasks.base.sampling import Sampling


class ScoreSampling(Sampling):
    def strata(self, cases: pd.DataFrame) -> pd.Series:
        means = cases.groupby("unit")["label"].mean()
        bins = self.settings.label_bins
        return pd.Series(np.searchsorted(means.quantile(np.arange(1, bins) / bins), means), means.index)

    def repeats(self, training: pd.DataFrame) -> pd.Series:
        labels = training["label"]
        oversample = self.settings.oversample
        random = np.random.default_rng(self.settings.seed)
        tenths = self._tenths(labels.to_numpy())
        draws = [np.arange(len(labels))]
        if oversample.per_bin:
            draws = [random.choice(np.flatnonzero(tenths == tenth), oversample.per_bin) for tenth in np.unique(tenths)]
        unclaimed = np.ones(len(labels), bool)
        for low, high, count in oversample.extra:
            if (band := unclaimed & labels.between(low, high).to_numpy()).any():
                draws.append(random.choice(np.flatnonzero(band), count))
                unclaimed &= ~band
        rows = np.concatenate(draws)
        sharpness = training["blur"].fillna(0).to_numpy()
        for place in random.permutation(len(rows))[: oversample.blurry_swaps]:
            row = rows[place]
            rows[place] = random.choice(np.flatnonzero((tenths == tenths[row]) & (sharpness <= sharpness[row])))
        return pd.Series(np.bincount(rows, minlength=len(labels)), training.index, float)

    def _tenths(self, labels: np.ndarray) -> np.ndarray:
        low, high = self.facts.range or (labels.min(), labels.max())
        shares = (labels - low) / ((high - low) or 1)
        return np.minimum((shares * 10 + 1e-9).astype(int), 9)
