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
        patients = np.arange(rows.patient_codes.max() + 1)
        return cls(rows, patients % 2 == 0, np.zeros_like(patients), repeats, seed)

    @classmethod
    def like(cls, calibration: Rows, test: Rows, method: Method, repeats: int, seed: int) -> "Resplits":
        """Splits that give each promised group as many calibration patients as the real one does.

        A group's promise holds whatever its share of either part, so a change in that share must raise no alarm.
        """
        calibration = _counted(calibration)
        rows = calibration.followed_by(_counted(test))
        _, first_rows = np.unique(rows.patient_codes, return_index=True)
        _, groups = Scored(rows, method).promised_groups
        return cls(rows, first_rows < len(calibration), groups[first_rows], repeats, seed)

    def example(self) -> Rows:
        """The calibration rows of the first draw."""
        return self.rows[next(self.draws())[0]]

    def by_split(self, method: Method, alpha: float, delta: float | None) -> Spread:
        scored = Scored(self.rows, method)
        members = scored.promised_members
        chunks = []
        for outcomes in self._outcomes(scored, alpha, delta):
            groups = [outcomes.among(rows) for rows in members.values()]
            coverages = [group.mean(group.covered) for group in groups]
            chunks.append([outcomes.mean(outcomes.covered), outcomes.mean(outcomes.sizes), *coverages])
        coverage, size, *by_group = np.concatenate(chunks, axis=1)
        return Spread(coverage, size, dict(zip(members, by_group, strict=True)))

    def by_row(self, method: Method, alpha: float, delta: float | None) -> Outcomes:
        """Each row's mean outcome over the re-splits that tested it."""
        weights, covered, sizes = np.zeros((3, len(self.rows)))
        for chunk in self._outcomes(Scored(self.rows, method), alpha, delta):
            weights += chunk.weights.sum(axis=0)
            covered += _weighted_sum(chunk.covered.T, chunk.weights.T)
            sizes += _weighted_sum(chunk.sizes.T, chunk.weights.T)
        with np.errstate(invalid="ignore"):
            return Outcomes(weights, covered / weights, sizes / weights)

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

    def _outcomes(self, scored: Scored, alpha: float, delta: float | None) -> Iterator[Outcomes]:
        for calibrates in self.draws():
            weights = calibrates * self.rows.weights
            answers = scored.answers(group_thresholds(scored.evidence(weights), scored.method, alpha, delta))
            yield Outcomes.of(answers, self.rows, self.rows.weights - weights)


def _counted(rows: Rows) -> Rows:
    return rows if rows.weights.all() else rows[rows.weights > 0]


def _permuted(flags: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """`count` shuffles of `flags`. Partitioning random numbers is several times quicker than shuffling."""
    if flags.all():
        return np.ones((count, len(flags)), bool)
    numbers = generator.integers(2**32, size=(count, len(flags)), dtype=np.uint32)
    return numbers < np.partition(numbers, flags.sum(), axis=1)[:, [flags.sum()]]


def _weighted_sum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # An unbounded width must not spoil a sum in which it has no weight.
    return np.vecdot(values if np.isfinite(values).all() else np.where(weights > 0, values, 0), weights)
