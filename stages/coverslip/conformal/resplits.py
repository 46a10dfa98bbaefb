"""Divide the same patients into calibration and test again and again, many divisions at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coverslip.conformal.answers import Answers
from coverslip.conformal.evidence import group_thresholds
from coverslip.conformal.methods import Method
from coverslip.conformal.rows import Rows
from coverslip.conformal.scored import Scored
from coverslip.core.errors import CoverslipError

CELLS = 2**18  # re-splits x rows x classes in one chunk: bounds memory, and stays in the processor's cache


class Outcomes(NamedTuple):
    """How each row fared [..., n]. A row that was not tested has weight 0."""

    weights: np.ndarray
    covered: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, answers: Answers, rows: Rows, weights: np.ndarray) -> "Outcomes":
        return cls(*np.broadcast_arrays(weights, answers.covered(rows), answers.sizes(rows)))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The patient-weighted mean, or NaN where there is nobody."""
        with np.errstate(invalid="ignore"):
            return _weighted_sum(values, self.weights) / self.weights.sum(axis=-1)


class Resplits(NamedTuple):
    """Seeded draws of `calibrating` patients from `rows`; the others are tested. Every method meets the same draws."""

    rows: Rows
    calibrating: int
    repeats: int
    seed: int

    @classmethod
    def of(cls, rows: Rows, calibrating: int, repeats: int, seed: int) -> "Resplits":
        if repeats < 1:
            raise CoverslipError(f"an audit needs at least one re-split, not {repeats}")
        return cls(rows if rows.weights.all() else rows[rows.weights > 0], calibrating, repeats, seed)

    def example(self) -> Rows:
        """The calibration rows of the first draw."""
        return self.rows[next(self._draws())[0]]

    def by_split(self, method: Method, alpha: float, delta: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Each re-split's coverage and mean size."""
        means = [(chunk.mean(chunk.covered), chunk.mean(chunk.sizes)) for chunk in self._outcomes(method, alpha, delta)]
        coverage, size = np.concatenate(means, axis=1)
        return coverage, size

    def by_row(self, method: Method, alpha: float, delta: float | None) -> Outcomes:
        """Each row's mean outcome over the re-splits that tested it."""
        weights, covered, sizes = np.zeros((3, len(self.rows)))
        for chunk in self._outcomes(method, alpha, delta):
            weights += chunk.weights.sum(axis=0)
            covered += _weighted_sum(chunk.covered.T, chunk.weights.T)
            sizes += _weighted_sum(chunk.sizes.T, chunk.weights.T)
        with np.errstate(invalid="ignore"):
            return Outcomes(weights, covered / weights, sizes / weights)

    def _outcomes(self, method: Method, alpha: float, delta: float | None) -> Iterator[Outcomes]:
        scored = Scored(self.rows, method)
        for calibrates in self._draws():
            weights = calibrates * self.rows.weights
            answers = scored.answers(group_thresholds(scored.evidence(weights), method, alpha, delta))
            yield Outcomes.of(answers, self.rows, self.rows.weights - weights)

    def _draws(self) -> Iterator[np.ndarray]:
        """Which rows calibrate [chunk, n]: those of the patients who draw the lowest lots."""
        generator = np.random.default_rng(self.seed)
        codes = self.rows.patient_codes
        patients = codes.max() + 1
        chunk = max(CELLS // (len(codes) * max(len(self.rows.classes), 4)), 1)
        for done in range(0, self.repeats, chunk):
            lots = generator.integers(2**32, size=(min(chunk, self.repeats - done), patients), dtype=np.uint32)
            first_tested = np.partition(lots, self.calibrating, axis=1)[:, [self.calibrating]]
            yield (lots < first_tested).take(codes, axis=1)


def _weighted_sum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # An unbounded width must not spoil a sum in which it has no weight.
    return np.vecdot(values if np.isfinite(values).all() else np.where(weights > 0, values, 0), weights)
