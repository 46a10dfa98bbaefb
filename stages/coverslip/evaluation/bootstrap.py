"""Intervals from resampling patients."""

from collections.abc import Callable

import numpy as np
import pandas as pd

DRAWS = 1000
CELLS = 2**22  # draws x cases held at once


def resampled(statistic: Callable[[np.ndarray], pd.DataFrame], patients: pd.Series | np.ndarray) -> pd.DataFrame:
    """`statistic` for each draw, given how often each case is drawn [draws, n].

    The same patients always get the same draws, so that differences between models are paired.
    """
    codes, names = pd.factorize(patients, sort=True)
    random = np.random.default_rng(0)
    count = len(names)
    at_once = max(CELLS // len(codes), 1)
    tables = []
    for done in range(0, DRAWS, at_once):
        draws = (random.integers(count, size=count) for _ in range(min(at_once, DRAWS - done)))
        tables.append(statistic(np.array([np.bincount(draw, minlength=count) for draw in draws], float)[:, codes]))
    return pd.concat(tables, ignore_index=True)


def weighted_sums(terms: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(weights @ terms.to_numpy(), columns=terms.columns)


def intervals(draws: pd.DataFrame) -> dict[str, list[float]]:
    """Each column's central 95%."""
    with np.errstate(invalid="ignore"):  # unbounded widths
        return draws.quantile([0.025, 0.975]).to_dict("list")
