"""Blur groups, from each image's sharpness."""

import numpy as np
from numpy.typing import ArrayLike

BLUR_GROUPS = ("blurry", "moderate", "sharp")
UNKNOWN = "unknown"  # for features made elsewhere, which have no picture and so a score of NaN


def blur_cuts(scores: ArrayLike) -> list[float]:
    """The first and third quartiles."""
    scores = np.asarray(scores)
    return [] if np.isnan(scores).all() else np.quantile(scores, [0.25, 0.75]).tolist()


def blur_groups(scores: ArrayLike, cuts: list[float]) -> np.ndarray:
    scores = np.asarray(scores)
    low, high = cuts or (np.nan, np.nan)
    return np.select([scores <= low, scores < high, scores >= high], BLUR_GROUPS, UNKNOWN)
