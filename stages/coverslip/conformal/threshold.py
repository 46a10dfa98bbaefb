"""From calibration scores to thresholds. `threshold` and `risk_cut` are the two formulas that the guarantees rest on.

Weights may have leading batch axes, and a row that is left out has weight 0. So a thousand re-splits run at once,
through the same lines as a single calibration.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, log, log1p
from typing import Any, Self

import numpy as np

from coverslip.conformal.masks import CUTS
from coverslip.conformal.methods import Method
from coverslip.conformal.rows import MISSING
from coverslip.core.errors import CoverslipError

ALMOST = 1 - 1e-10  # sums of weights are rounded, and an exact boundary must count as reached
EVERYONE = "all"  # the only group of a method that has none

Evidence = dict[str, Any]  # what calibration keeps of each group: all `Scores`, or all `Losses`
Thresholds = defaultdict[str, np.ndarray]  # by group; the default serves a missing or unseen one


@dataclass(frozen=True, eq=False)
class Scores:
    scores: np.ndarray  # [n], sorted
    weights: np.ndarray  # [..., n]

    @property
    def patients(self) -> np.ndarray:
        return self.weights.sum(axis=-1)

    @property
    def at_infinity(self) -> np.ndarray | int:
        """The weight that lies above every score."""
        return 1

    def weight_below(self, scores: np.ndarray) -> np.ndarray:
        """For each of `scores`, the weight of those here that are smaller."""
        return np.append(0, self.weights.cumsum())[np.searchsorted(self.scores, scores)]

    @classmethod
    def pooled(cls, parts: Collection[Self]) -> Self:
        scores = np.concatenate([part.scores for part in parts])
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], np.concatenate([part.weights for part in parts], axis=-1)[..., order])


@dataclass(frozen=True, eq=False)
class Histogram(Scores):
    """Scores from several sites, each rounded up to the edge of its bin."""

    overflow: np.ndarray  # []: the weight beyond the last bin
    sites: np.ndarray  # []: how many may bring the next patient

    @property
    def patients(self) -> np.ndarray:
        return super().patients + self.overflow

    @property
    def at_infinity(self) -> np.ndarray:
        return self.sites + self.overflow

    @classmethod
    def pooled(cls, parts: Collection[Self]) -> Self:
        edges, bins = np.unique(np.concatenate([part.scores for part in parts]), return_inverse=True)
        weights = np.bincount(bins, np.concatenate([part.weights for part in parts]), len(edges))
        return cls(edges, weights, np.sum([part.overflow for part in parts]), np.sum([part.sites for part in parts]))


@dataclass(frozen=True, eq=False)
class Losses:
    loss: np.ndarray  # [..., G]: the patients' mean missed shares, summed, at each cut
    patients: np.ndarray  # [...]

    @classmethod
    def pooled(cls, parts: Collection[Self]) -> Self:
        return cls(np.sum([part.loss for part in parts], axis=0), np.sum([part.patients for part in parts], axis=0))


def check_levels(alpha: float, delta: float | None) -> None:
    for name, level in {"alpha": alpha, "delta": delta}.items():
        if level is not None and not 1e-9 <= level < 1:
            raise CoverslipError(f"{name} must lie between 0 and 1, as 0.1 does for 10%; got {level:g}")


def threshold(
    scores: np.ndarray, weights: np.ndarray, alpha: float, delta: float | None = None, at_infinity: np.ndarray | int = 1
) -> np.ndarray:
    """The smallest of the sorted scores [n] at which the share of weight [..., n] reaches 1 - alpha.

    Infinity's weight stands for the new patient (Lee, Barber and Willett, arXiv 2306.06342), or for one at each site.
    """
    patients = weights.sum(axis=-1)
    needed = (1 - alpha) * (patients + at_infinity)
    if delta is not None:
        needed = np.maximum(needed, np.vectorize(confident_rank)(patients.astype(int), alpha, delta))
    return _first_to_reach(scores, weights, needed * ALMOST)


@lru_cache(maxsize=4096)
def confident_rank(n: int, alpha: float, delta: float) -> int:
    """The smallest rank k with BinomCDF(k - 1; n, 1 - alpha) >= 1 - delta; n + 1 stands for infinity."""
    from scipy.special import bdtr  # slow to import, and seldom needed

    return 1 + bisect_left(range(n), 1 - delta, key=lambda below: bdtr(below, n, 1 - alpha))


def plain_percentile(scores: np.ndarray, weights: np.ndarray, alpha: float) -> np.ndarray:
    """`np.percentile` of the sorted scores that have any weight, which carries no guarantee."""
    present = weights > 0
    rank = 1 + (1 - alpha) * np.maximum(present.sum(axis=-1) - 1, 0)
    below, above = (_first_to_reach(scores, present, whole(rank)) for whole in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):  # with no score at all, both are infinite
        return np.where(below == above, below, below + rank % 1 * (above - below))


def risk_cut(loss: np.ndarray, patients: np.ndarray, alpha: float, sites: np.ndarray | int = 1) -> np.ndarray:
    """The highest cut with (summed loss [..., G] + S) / (K + S) <= alpha, or else the whole image.

    With S = 1 this is conformal risk control (arXiv 2208.02814). Across S sites, each has a new patient to allow for.
    """
    risk = (loss + np.expand_dims(sites, -1)) / np.expand_dims(patients + sites, -1)
    safe = risk * ALMOST <= alpha
    return np.where(safe.any(axis=-1), CUTS[safe.argmax(axis=-1)], -np.inf)


def patients_needed(alpha: float, delta: float | None = None, sites: int = 1) -> int:
    """The fewest calibration patients, in each group, that can give less than the full set, range or image."""
    check_levels(alpha, delta)
    for_confidence = 0 if delta is None else log(delta) / log1p(-alpha)
    return ceil(max(sites * (1 / alpha - 1), for_confidence) * ALMOST)


def group_thresholds(evidence: Evidence, method: Method, alpha: float, delta: float | None) -> Thresholds:
    check_levels(alpha, delta)
    if delta is not None:
        _check_delta_applies(evidence, method)
    if method.score == "risk":
        return _cuts(evidence, method, alpha)

    def rule(group: Scores) -> np.ndarray:
        if method.percentile:
            return plain_percentile(group.scores, group.weights, alpha)
        return threshold(group.scores, group.weights, alpha, delta, group.at_infinity)

    fallback = rule(Scores.pooled(evidence.values())) if method.pool_small_groups and evidence else np.array(np.inf)
    own = {name: rule(group) for name, group in evidence.items() if name != MISSING}
    return defaultdict(lambda: fallback, {name: np.where(np.isinf(at), fallback, at) for name, at in own.items()})


def _cuts(evidence: Evidence, method: Method, alpha: float) -> Thresholds:
    if method.pooled_cut and evidence:
        total = Losses.pooled(evidence.values())
        cut = risk_cut(total.loss, total.patients, alpha, count_sites(evidence))
        return defaultdict(lambda: cut, {EVERYONE: cut})
    own = {name: risk_cut(group.loss, group.patients, alpha) for name, group in evidence.items() if name != MISSING}
    return defaultdict(lambda: np.array(-np.inf), own)


def count_sites(evidence: Evidence) -> np.ndarray:
    """How many sites a pooled cut answers for: those with a patient who has a lesion, and at least one."""
    return np.asarray(sum(site.patients > 0 for site in evidence.values())).clip(min=1)


def _check_delta_applies(evidence: Evidence, method: Method) -> None:
    if method.score == "risk" or method.percentile:
        raise CoverslipError("delta does not apply to masks or to a plain percentile; leave it out")
    if any(isinstance(group, Histogram) for group in evidence.values()):
        raise CoverslipError("delta does not apply across sites; leave it out")
    if any(((group.weights > 0) & (group.weights < 1)).any() for group in evidence.values()):
        raise CoverslipError("delta holds only with one row a patient; leave it out, or keep one row of each patient")


def _first_to_reach(scores: np.ndarray, weights: np.ndarray, needed: np.ndarray) -> np.ndarray:
    short = weights.cumsum(axis=-1) < np.expand_dims(needed, -1)
    return np.append(scores, np.inf)[short.sum(axis=-1)]
