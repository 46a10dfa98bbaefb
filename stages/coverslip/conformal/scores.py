"""How badly a label fits a model's outputs. An answer is every label whose score is at most the threshold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coverslip.conformal.methods import Method, Score
from coverslip.conformal.rows import Rows


def icp(probabilities: np.ndarray) -> np.ndarray:
    return 1 - probabilities


def aps(probabilities: np.ndarray) -> np.ndarray:
    """The probability of all labels ranked above each label."""
    order = np.argsort(-probabilities, axis=1, kind="stable")
    running_total = np.take_along_axis(probabilities, order, axis=1).cumsum(axis=1)
    above = np.zeros_like(probabilities)
    np.put_along_axis(above, order[:, 1:], running_total[:, :-1], axis=1)
    return above


def aps_randomised(probabilities: np.ndarray) -> np.ndarray:
    return aps(probabilities) + _uniform_share(probabilities)[:, None] * probabilities


def aps_inclusive(probabilities: np.ndarray) -> np.ndarray:
    return aps(probabilities) + probabilities


def ordinal(probabilities: np.ndarray) -> np.ndarray:
    """The smallest ICP score at each grade or beyond it, seen from the most probable grade."""
    at_or_below = np.minimum.accumulate(icp(probabilities), axis=1)
    at_or_above = np.minimum.accumulate(icp(probabilities)[:, ::-1], axis=1)[:, ::-1]
    return np.maximum(at_or_below, at_or_above)  # the side that holds the most probable grade is the smaller


CLASS_SCORES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    score.__name__: score for score in (icp, aps, aps_randomised, aps_inclusive, ordinal)
}


def label_scores(rows: Rows, method: Method) -> np.ndarray:
    """Each candidate label's score [n, C]."""
    return CLASS_SCORES[method.score](rows.probabilities)


def entry_thresholds(rows: Rows, method: Method) -> np.ndarray:
    """The lowest threshold that puts each label in the set [n, C]: its score, but some are always in."""
    entry = label_scores(rows, method)
    if method.score == "aps_inclusive":  # takes labels until their total reaches the threshold
        entry = np.minimum(entry, np.nextafter(aps(rows.probabilities), np.inf))
    entry[always_in(rows, method)] = -np.inf
    return entry


def always_in(rows: Rows, method: Method) -> np.ndarray:
    """The likeliest label and the single answer [n, C]. Adding labels to a set can only raise its coverage."""
    members = np.zeros(rows.probabilities.shape, bool)
    members[np.arange(len(rows)), rows.probabilities.argmax(axis=1)] = True
    if rows.single is None:
        return members
    members[np.arange(len(rows)), rows.single] = True
    return without_gaps(members, axis=1) if method.score == "ordinal" else members


def without_gaps(sets: np.ndarray, axis: int) -> np.ndarray:
    """With every grade that lies between two of a set's own."""
    from_above = np.flip(np.logical_or.accumulate(np.flip(sets, axis), axis=axis), axis)
    return np.logical_or.accumulate(sets, axis=axis) & from_above


class Band(NamedTuple):
    """A regression score: how far a value lies outside [low, high]."""

    low: np.ndarray
    high: np.ndarray
    floor: float = -np.inf

    @classmethod
    def of(cls, rows: Rows, score: Score) -> "Band":
        if score == "icp":
            return cls(rows.point, rows.point)
        low, high = np.sort(np.stack([rows.quantile_low, rows.quantile_high]), axis=0)
        return cls(low, high, floor=0 if score == "cqr_floored" else -np.inf)

    def scores(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(np.maximum(self.low - values, values - self.high), self.floor)

    def interval(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values that score at most the threshold, or the midpoint where a negative threshold leaves none."""
        # Rounding must not drop a value whose score ties with the threshold.
        margin = thresholds + 4 * np.finfo(float).eps * (abs(thresholds) + abs(self.low) + abs(self.high))
        middle = (self.low + self.high) / 2
        return np.minimum(self.low - margin, middle), np.maximum(self.high + margin, middle)


def _uniform_share(probabilities: np.ndarray) -> np.ndarray:
    """A number in [0, 1) hashed from each row, so that a case gets the same set alone or in any batch."""
    state = np.zeros(len(probabilities), np.uint64)
    for thousandths in np.rint(np.sort(probabilities, axis=1).T * 1000).astype(np.uint64):
        state += thousandths + 0x9E3779B97F4A7C15  # SplitMix64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
        state = (state ^ state >> 27) * 0x94D049BB133111EB
        state ^= state >> 31
    return (state >> 11) / 2**53
