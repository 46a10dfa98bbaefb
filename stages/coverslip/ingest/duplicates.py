"""Near-duplicate images: alike at a glance, and then alike in their texture."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

WORKING_SIDE = 256
GLANCE_SIDE = 16
TEXTURE_SIDE = 32
GLANCE_MATCH = 0.9  # a correlation
TEXTURE_MATCH = 0.6  # a correlation
GLASS = 235  # anything brighter is background
FAINT = 4  # grey levels; a thumbnail with less contrast is blank
BLOCK = 2048  # images compared at a time, on each side


@dataclass(frozen=True)
class Fingerprint:
    """Two flat int8 thumbnails. Each is all zero where the image shows nothing to compare."""

    glance: np.ndarray
    texture: np.ndarray


def fingerprint(image: np.ndarray) -> Fingerprint:
    grey = _square(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), WORKING_SIDE)
    glance = _square(grey.astype(np.float32), GLANCE_SIDE)
    glance -= glance.mean(axis=1, keepdims=True)  # every ultrasound image darkens with depth
    return Fingerprint(_packed(glance), _packed(_texture(grey)))


def duplicate_groups(prints: Sequence[Fingerprint], digests: Sequence[str]) -> np.ndarray:
    """A number for each image, shared with its copies, its near-duplicates and theirs in turn."""
    groups = np.unique(digests, return_inverse=True)[1]
    glances = _unit_rows([each.glance for each in prints])
    for top, left in combinations_with_replacement(range(0, len(prints), BLOCK), 2):
        alike = glances[top : top + BLOCK] @ glances[left : left + BLOCK].T >= GLANCE_MATCH
        if top == left:
            alike = np.triu(alike, 1)
        if not alike.any():
            continue
        rows, columns = np.flatnonzero(alike.any(axis=1)), np.flatnonzero(alike.any(axis=0))
        first, second = (_unit_rows([prints[int(i)].texture for i in side]) for side in (top + rows, left + columns))
        i, j = np.nonzero(alike[np.ix_(rows, columns)] & (first @ second.T >= TEXTURE_MATCH))
        groups = merge_groups(groups, top + rows[i], left + columns[j])
    return groups


def merge_groups(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`groups`, after merging the group of item first[i] with that of item second[i], for every i."""
    links = coo_array((np.ones(len(first), bool), (groups[first], groups[second])), shape=(len(groups),) * 2)
    return connected_components(links, directed=False)[1][groups]


def _texture(grey: np.ndarray) -> np.ndarray:
    """Local contrast inside the tissue. The outline is left out, since most needle biopsies share theirs."""
    inside = cv2.erode((cv2.medianBlur(grey, 3) < GLASS).astype(np.uint8), np.ones((5, 5), np.uint8))
    if not inside.any():
        return np.zeros((TEXTURE_SIDE, TEXTURE_SIDE))
    x, y, width, height = cv2.boundingRect(inside)
    weight, ink = (
        _square(each[y : y + height, x : x + width].astype(np.float32), TEXTURE_SIDE)
        for each in (inside, inside * grey)
    )
    around = cv2.GaussianBlur(ink, (0, 0), 2) / (cv2.GaussianBlur(weight, (0, 0), 2) + 1e-6)
    return ink - weight * around


def _square(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def _packed(pattern: np.ndarray) -> np.ndarray:
    peak = np.abs(pattern).max()
    return np.rint(pattern.ravel() * (127 / peak if peak >= FAINT else 0)).astype(np.int8)


def _unit_rows(patterns: list[np.ndarray]) -> np.ndarray:
    rows = np.array(patterns, dtype=np.float32)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1)
