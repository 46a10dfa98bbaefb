"""How often each training case is drawn in an epoch."""

import numpy as np
import pandas as pd

from coverslip.cohort.split_settings import OversampleSettings


def repeats(training: pd.DataFrame, settings: OversampleSettings, seed: int) -> pd.Series:
    """Expected draws of each case. The sampler rounds fractions at random."""
    if "lesion_share" in training:
        return pd.Series(np.where(training["lesion_share"] > 0, 1, settings.lesion_free), training.index)
    labels = training["label"]
    if settings.balance:
        return len(labels) / labels.nunique() / labels.map(labels.value_counts())
    random = np.random.default_rng(seed)
    tenths = np.minimum((labels.to_numpy() * 10 + 1e-9).astype(int), 9)
    draws = [np.arange(len(labels))]
    if settings.per_bin:
        draws = [random.choice(np.flatnonzero(tenths == tenth), settings.per_bin) for tenth in np.unique(tenths)]
    unclaimed = np.ones(len(labels), bool)
    for low, high, count in settings.extra:
        if (band := unclaimed & labels.between(low, high).to_numpy()).any():
            draws.append(random.choice(np.flatnonzero(band), count))
            unclaimed &= ~band
    rows = _blurrier(np.concatenate(draws), tenths, training["blur"].to_numpy(), settings.blurry_swaps, random)
    return pd.Series(np.bincount(rows, minlength=len(labels)), training.index, float)


def _blurrier(
    rows: np.ndarray, tenths: np.ndarray, sharpness: np.ndarray, swaps: int, random: np.random.Generator
) -> np.ndarray:
    for place in random.permutation(len(rows))[:swaps]:
        row = rows[place]
        rows[place] = random.choice(np.flatnonzero((tenths == tenths[row]) & (sharpness <= sharpness[row])))
    return rows
