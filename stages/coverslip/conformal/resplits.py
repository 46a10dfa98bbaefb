"""Divide the same patients into calibration and test again and again, many divisions at once."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from coverslip.conformal.answers import Answers
from coverslip.conformal.methods import Method
from coverslip.conformal.predictor import ConformalPredictor
from coverslip.conformal.rows import Rows
from coverslip.conformal.threshold import group_thresholds
from coverslip.core.errors import CoverslipError

CELLS = 2**18  # re-splits x rows x classes in one chunk: bounds memory, and stays in the processor's cache


class Outcomes(NamedTuple):
    """How each row fared [..., n]. A row that was not tested has weight 0."""

    weights: np.ndarray
    covered: np.ndarray
    size_weights: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, answers: Answers, rows: Rows, tested: np.ndarray | bool = True) -> "Outcomes":
        weights = tested * rows.weights
        size_weights = weights if rows.size_weights is rows.weights else tested * rows.size_weights
        return cls(*np.broadcast_arrays(weights, answers.covered(rows), size_weights, answers.sizes(rows)))

    @property
    def coverage(self) -> np.ndarray:
        return weighted_mean(self.covered, self.weights)

    @property
    def mean_size(self) -> np.ndarray:
        return weighted_mean(self.sizes, self.size_weights)

    def among(self, members: np.ndarray | slice) -> "Outcomes":
        return Outcomes(*(values[..., members] for values in self))


class Spread(NamedTuple):
    """Each re-split's figures [re-splits]."""

    coverage: np.ndarray
    size: np.ndarray
    by_group: dict[str, np.ndarray]  # the coverage of each group that the method promises something


class Resplits(NamedTuple):
    """Seeded permutations of which patients calibrate, within strata. The others are tested."""

    rows: Rows
    calibrates: np.ndarray  # [patients], bool: the split that is permuted
    strata: np.ndarray  # [patients]
    repeats: int
    seed: int

    @classmethod
    def halves(cls, rows: Rows, repeats: int, seed: int) -> "Resplits":
        rows = _counted(rows)
        strata = _has_weight(rows).astype(int)
        place_by_stratum = np.argsort(np.argsort(-strata, kind="stable"))
        return cls(rows, place_by_stratum % 2 == 0, strata, repeats, seed)

    @classmethod
    def like(cls, calibration: Rows, test: Rows, method: Method, repeats: int, seed: int) -> "Resplits":
        """Splits that give each promised group as many calibration patients as the real one does.

        A group's promise holds whatever its share of either part, so a change in that share must raise no alarm.
        """
        calibration = _counted(calibration)
        rows = _pooled(calibration, _counted(test))
        _, first_rows = np.unique(rows.patient_codes, return_index=True)
        _, groups = ConformalPredictor(rows, method).promised_groups
        return cls(rows, first_rows < len(calibration), 2 * groups[first_rows] + _has_weight(rows), repeats, seed)

    def example(self) -> Rows:
        """The calibration rows of the first draw."""
        return self.rows[next(self.draws())[0]]

    def by_split(self, method: Method, alpha: float, delta: float | None) -> Spread:
        predictor = ConformalPredictor(self.rows, method)
        return _spread(self._outcomes(predictor, alpha, delta), predictor)

    def by_row_and_split(self, method: Method, alpha: float, delta: float | None) -> tuple[Outcomes, Spread]:
        """Each row's mean outcome over the re-splits that tested it, and from the same pass each re-split's."""
        predictor = ConformalPredictor(self.rows, method)
        totals = np.zeros((4, len(self.rows)))

        def tallied(chunk: Outcomes) -> Outcomes:
            totals[0] += chunk.weights.sum(axis=0)
            totals[1] += _weighted(chunk.covered, chunk.weights).sum(axis=0)
            totals[2] += chunk.size_weights.sum(axis=0)
            totals[3] += _weighted(chunk.sizes, chunk.size_weights).sum(axis=0)
            return chunk

        spread = _spread(map(tallied, self._outcomes(predictor, alpha, delta)), predictor)
        weights, covered, size_weights, sizes = totals
        with np.errstate(invalid="ignore"):
            return Outcomes(weights, covered / weights, size_weights, sizes / size_weights), spread

    def draws(self) -> Iterator[np.ndarray]:
        """Which rows calibrate [chunk, n]: in each stratum, those of the patients who draw the lowest numbers."""
        if self.repeats < 1:
            raise CoverslipError(f"an audit needs at least one re-split, not {self.repeats}")
        generator = np.random.default_rng(self.seed)
        order = np.argsort(self.strata, kind="stable")
        strata = np.split(self.calibrates[order], np.flatnonzero(np.diff(self.strata[order])) + 1)
        place_of_row = np.argsort(order)[self.rows.patient_codes]
        chunk = max(CELLS // (len(self.rows) * max(len(self.rows.classes), 4)), 1)
        for done in range(0, self.repeats, chunk):
            count = min(chunk, self.repeats - done)
            permuted = [_permuted(stratum, count, generator) for stratum in strata]
            yield np.concatenate(permuted, axis=1).take(place_of_row, axis=1)

    def _outcomes(self, predictor: ConformalPredictor, alpha: float, delta: float | None) -> Iterator[Outcomes]:
        for calibrates in self.draws():
            weights = calibrates * self.rows.weights
            answers = predictor.answers(group_thresholds(predictor.evidence(weights), predictor.method, alpha, delta))
            yield Outcomes.of(answers, self.rows, ~calibrates)


def _spread(chunks: Iterator[Outcomes], predictor: ConformalPredictor) -> Spread:
    members = predictor.promised_members
    figures = [
        [chunk.coverage, chunk.mean_size, *(chunk.among(rows).coverage for rows in members.values())]
        for chunk in chunks
    ]
    coverage, size, *by_group = np.concatenate(figures, axis=1)
    return Spread(coverage, size, dict(zip(members, by_group, strict=True)))


@lru_cache(maxsize=1)
def _pooled(calibration: Rows, test: Rows) -> Rows:
    """One method after another asks for the same."""
    return calibration.followed_by(test)


def _counted(rows: Rows) -> Rows:
    counts = rows.weights + rows.size_weights > 0
    return rows if counts.all() else rows[counts]


def _has_weight(rows: Rows) -> np.ndarray:
    """For each patient. In ruling out, only the positive ones have any."""
    return np.bincount(rows.patient_codes, rows.weights) > 0


def _permuted(flags: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """`count` shuffles of `flags`. Partitioning random numbers is several times quicker than shuffling."""
    if flags.all():
        return np.ones((count, len(flags)), bool)
    numbers = generator.integers(2**32, size=(count, len(flags)), dtype=np.uint32)
    return numbers < np.partition(numbers, flags.sum(), axis=1)[:, [flags.sum()]]


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the last axis, and NaN where there is nobody."""
    with np.errstate(invalid="ignore"):
        return np.vecdot(_where_weighted(values, weights), weights) / weights.sum(axis=-1)


def _weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _where_weighted(values, weights) * weights


def _where_weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """An unbounded width must not spoil a sum in which it has no weight."""
    return values if np.isfinite(values).all() else np.where(weights > 0, values, 0)
