"""What calibration keeps about each group, none of it an identifier, and the thresholds that follow from it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coverslip.conformal.methods import Method
from coverslip.conformal.rows import MISSING
from coverslip.conformal.threshold import check_levels, plain_percentile, risk_cut, threshold
from coverslip.core.errors import CoverslipError

EVERYONE = "all"  # the only group of a method that has none

Evidence = dict[str, Any]  # by group: all `Scores`, or all `Losses`
Thresholds = defaultdict[str, np.ndarray]  # by group; the default serves a missing or unseen one


@dataclass(frozen=True, eq=False)
class Scores:
    scores: np.ndarray  # [n], sorted
    weights: np.ndarray  # [..., n]

    @property
    def patients(self) -> np.ndarray:
        return self.weights.sum(axis=-1)

    @classmethod
    def pooled(cls, parts: Collection[Self]) -> Self:
        scores = np.concatenate([part.scores for part in parts])
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], np.concatenate([part.weights for part in parts], axis=-1)[..., order])


@dataclass(frozen=True, eq=False)
class Losses:
    loss: np.ndarray  # [..., G]: the patients' mean missed shares, summed, at each cut
    patients: np.ndarray  # [...]

    @classmethod
    def pooled(cls, parts: Collection[Self]) -> Self:
        return cls(np.sum([part.loss for part in parts], axis=0), np.sum([part.patients for part in parts], axis=0))


def group_thresholds(evidence: Evidence, method: Method, alpha: float, delta: float | None) -> Thresholds:
    check_levels(alpha, delta)
    if delta is not None:
        _check_delta_applies(evidence, method)
    if method.score == "risk":
        return _cuts(evidence, method, alpha)

    def rule(group: Scores) -> np.ndarray:
        if method.percentile:
            return plain_percentile(group.scores, group.weights, alpha)
        return threshold(group.scores, group.weights, alpha, delta)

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
    return np.maximum(sum(site.patients > 0 for site in evidence.values()), 1)


def _check_delta_applies(evidence: Evidence, method: Method) -> None:
    if method.score == "risk" or method.percentile:
        raise CoverslipError("delta does not apply to masks or to a plain percentile; leave it out")
    if any(((group.weights > 0) & (group.weights < 1)).any() for group in evidence.values()):
        raise CoverslipError("delta holds only with one row a patient; leave it out, or keep one row of each patient")
