"""Blur groups, from each image's sharpness."""

import numpy as np
from numpy.typing import ArrayLike

BLUR_GROUPS = ("blurry", "moderate", "sharp")


def blur_cuts(scores: ArrayLike) -> list[float]:
    """The first and third quartiles."""
    return np.quantile(np.asarray(scores), [0.25, 0.75]).tolist()


def blur_groups(scores: ArrayLike, cuts: list[float]) -> np.ndarray:
    scores = np.asarray(scores)
    return np.select([scores <= cuts[0], scores < cuts[1]], BLUR_GROUPS[:2], BLUR_GROUPS[2])
