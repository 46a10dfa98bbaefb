"""Blur groups, from each image's variance of the Laplacian."""

import numpy as np
from numpy.typing import ArrayLike

BLUR_GROUPS = ("blurry", "moderate", "sharp")


def blur_cuts(scores: ArrayLike) -> list[float]:
    """The first and third quartiles."""
    return np.quantile(np.asarray(scores), [0.25, 0.75]).tolist()


def blur_groups(scores: ArrayLike, cuts: list[float]) -> np.ndarray:
    scores = np.asarray(scores)
    return np.select([scores <= cuts[0], scores < cuts[1]], BLUR_GROUPS[:2], BLUR_GROUPS[2])


def blur_score(rgb: np.ndarray) -> float:
    """Low for a blurry image. Rounded, so that a case's group is the same after a trip through a table."""
    import cv2  # the split needs only the groups, and starts faster without it

    laplacian = cv2.Laplacian(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    return round(float(cv2.meanStdDev(laplacian)[1][0, 0]) ** 2, 3)
