"""Cross-conformal prediction (CV+, Barber et al., arXiv 1905.02928), by patient.

Each calibration case was scored by the network that did not see its fold. A new case is set against each fold's scores
under that fold's own network. For stratified folds nothing is proved, so coverage must be measured.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from coverslip.conformal.answers import Answers
from coverslip.conformal.calibration import Calibration, calibrate
from coverslip.conformal.methods import Method
from coverslip.conformal.predictor import ConformalPredictor
from coverslip.conformal.rows import BY_CLASS, Rows
from coverslip.conformal.scores import Band, always_in, label_scores, without_gaps
from coverslip.conformal.threshold import ALMOST, Scores
from coverslip.core.errors import CoverslipError

BISECTIONS = 60  # each halves the doubt about an interval's end, down to float64's last digit
NOBODY = Scores(np.zeros(0), np.zeros(0))


@dataclass(frozen=True, eq=False)
class CrossCalibration(Calibration):
    """Its own evidence is the folds' together."""

    folds: tuple[Calibration, ...] = ()

    @classmethod
    def of_folds(cls, folds: list[Calibration]) -> Self:
        together = Calibration.pooled(folds)
        return cls(together.method, together.evidence, together.classes, tuple(folds))

    def predict(self, rows: Rows, alpha: float, delta: float | None = None) -> Answers:
        """For new cases, which have `by_fold`, or for the calibration cases themselves, which have `folds`."""
        if delta is not None:
            raise CoverslipError("delta does not apply to folds, for which nothing is proved")
        if rows.folds is not None:
            return self._from_other_folds(rows, alpha)
        answers = super().predict(rows, alpha)  # with its reasons, and for masks one cut for the mean logits
        if answers.cuts is not None:
            return answers
        if len(rows.by_fold) != len(self.folds):
            raise CoverslipError(f"a new case needs the outputs of each of the {len(self.folds)} folds' networks")
        if answers.cleared is not None:
            return replace(answers, cleared=self._cleared(rows, alpha))
        if answers.sets is not None:
            return replace(answers, sets=self._sets(rows, alpha))
        lower, upper = self._interval(rows, alpha)
        return replace(answers, lower=lower, upper=upper)

    def _conforms(self, scores: list[np.ndarray], group: str, alpha: float) -> np.ndarray:
        """Whether the weight of smaller calibration scores is below (1 - alpha)(n + 1), given each fold's score."""
        folds = [fold.evidence.get(group, NOBODY) for fold in self.folds]
        smaller = sum(fold.weight_below(score) for fold, score in zip(folds, scores, strict=True))
        return np.asarray(smaller) < (1 - alpha) * (sum(fold.patients for fold in folds) + 1) * ALMOST

    def _bounded_groups(self, rows: Rows, alpha: float) -> list[tuple[str, np.ndarray]]:
        """Each group that has enough patients to rule anything out, with a mask of its rows."""
        names, codes = ConformalPredictor(rows, self.method).groups
        promised = self.promised(alpha)
        return [(name, codes == code) for code, name in enumerate(names) if name in promised]

    def _cleared(self, rows: Rows, alpha: float) -> np.ndarray:
        scores = [self.method.view(fold).negative for fold in rows.by_fold]
        cleared = np.zeros(len(rows), bool)
        for group, members in self._bounded_groups(rows, alpha):
            cleared[members] = ~self._conforms([score[members] for score in scores], group, alpha)
        return cleared

    def _sets(self, rows: Rows, alpha: float) -> np.ndarray:
        scores = [label_scores(fold, self.method) for fold in rows.by_fold]
        sets = np.ones(rows.probabilities.shape, bool)
        if self.method.group == BY_CLASS:
            for index, name in enumerate(rows.classes):
                sets[:, index] = self._conforms([score[:, index] for score in scores], name, alpha)
        else:
            for group, members in self._bounded_groups(rows, alpha):
                sets[members] = self._conforms([score[members] for score in scores], group, alpha)
        sets |= always_in(rows, self.method)
        return without_gaps(sets, axis=1) if self.method.score == "ordinal" else sets

    def _interval(self, rows: Rows, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        bands = [Band.of(fold, self.method.score) for fold in rows.by_fold]
        lows, highs = np.array([band.low for band in bands]), np.array([band.high for band in bands])
        lower, upper = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
        for group, members in self._bounded_groups(rows, alpha):
            lower[members] = -self._upper_end(-lows[:, members], group, alpha)
            upper[members] = self._upper_end(highs[:, members], group, alpha)
        middle = (lows + highs).mean(axis=0) / 2  # where a negative score would turn an interval inside out
        limits = rows.limits if self.method.clip else (-np.inf, np.inf)
        return np.minimum(lower, middle).clip(*limits), np.maximum(upper, middle).clip(*limits)

    def _upper_end(self, highs: np.ndarray, group: str, alpha: float) -> np.ndarray:
        """The weighted quantile of each score added to its fold's `highs` [K, n], found without forming those sums."""
        scores = self.evidence[group].scores
        inside, outside = highs.min(axis=0) + scores[0], highs.max(axis=0) + scores[-1]
        for _ in range(BISECTIONS):
            middle = (inside + outside) / 2
            conforms = self._conforms(list(middle - highs), group, alpha)
            inside, outside = np.where(conforms, middle, inside), np.where(conforms, outside, middle)
        return outside

    def _from_other_folds(self, rows: Rows, alpha: float) -> Answers:
        """No case's own score may set its threshold."""
        parts = []
        for index in range(len(self.folds)):
            others = Calibration.pooled(self.folds[:index] + self.folds[index + 1 :])
            parts.append(others.predict(rows[rows.folds == index], alpha))
        order = np.argsort(np.argsort(rows.folds, kind="stable"))
        given = [field.name for field in fields(Answers) if getattr(parts[0], field.name) is not None]
        return Answers(**{name: np.concatenate([getattr(part, name) for part in parts])[order] for name in given})

    def to_dict(self) -> dict[str, Any]:
        return {"folds": [fold.to_dict() for fold in self.folds]}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls.of_folds([Calibration.from_dict(fold) for fold in saved["folds"]])


def cross_calibrate(rows: Rows, method: Method) -> CrossCalibration:
    """Learn from labelled rows whose `folds`, counted from 0, say which network scored each."""
    if method.takes_a_shortcut:
        raise CoverslipError("the published shortcuts percentile and pool_small_groups do not apply to folds")
    folds = range(rows.folds.max() + 1)
    return CrossCalibration.of_folds([calibrate(rows[rows.folds == fold], method) for fold in folds])
