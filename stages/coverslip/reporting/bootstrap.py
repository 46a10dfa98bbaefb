"""Intervals from resampling patients."""

import numpy as np
import pandas as pd

DRAWS = 1000


def resampled_sums(terms: pd.DataFrame, patients: pd.Series) -> pd.DataFrame:
    """The sums of `terms` in each draw. Every model gets the same draws, so that their differences are paired."""
    by_patient = terms.groupby(patients).sum()
    random, count, values = np.random.default_rng(0), len(by_patient), by_patient.to_numpy()
    sums = [np.bincount(random.integers(count, size=count), minlength=count) @ values for _ in range(DRAWS)]
    return pd.DataFrame(sums, columns=terms.columns)


def intervals(draws: pd.DataFrame) -> dict[str, list[float]]:
    """Each column's central 95%."""
    return draws.quantile([0.025, 0.975]).to_dict("list")
