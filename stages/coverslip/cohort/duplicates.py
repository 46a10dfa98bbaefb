"""Near-duplicate images, found by correlating thumbnails."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SIDE = 32
COARSE_SIDE = 16
COARSE_MATCH = 0.9
FINE_MATCH = 0.7
LEAST_CONTRAST = 2.0
BLOCK = 2048


def thumbnail(image: np.ndarray) -> np.ndarray:
    """uint8 [SIDE, SIDE] grey, from RGB."""
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def duplicate_groups(thumbnails: Sequence[np.ndarray], digests: Sequence[str]) -> np.ndarray:
    """A number for each image, which it shares with its near-duplicates, theirs in turn, and no other image."""
    groups = np.unique(digests, return_inverse=True)[1]
    coarse = np.array([_pattern(each, COARSE_SIDE) for each in thumbnails])
    for start in range(0, len(coarse), BLOCK):
        for other in range(start, len(coarse), BLOCK):
            rows, columns = np.nonzero(coarse[start : start + BLOCK] @ coarse[other : other + BLOCK].T >= COARSE_MATCH)
            groups = joined(groups, rows + start, columns + other)
    return groups


def joined(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`groups`, after merging those of items first[i] and second[i] for every i."""
    links = coo_array((np.ones(len(first), bool), (groups[first], groups[second])), shape=(len(groups),) * 2)
    return connected_components(links, directed=False)[1][groups]


def _pattern(thumbnail: np.ndarray, side: int) -> np.ndarray:
    small = cv2.resize(thumbnail.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    pattern = (small - small.mean(axis=1, keepdims=True)).ravel()
    return pattern / np.linalg.norm(pattern) if pattern.std() >= LEAST_CONTRAST else np.zeros_like(pattern)
