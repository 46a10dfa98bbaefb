"""Does a case look like the training data? Everything kept here is a sum, so that sites can add theirs up."""

from dataclasses import dataclass
from math import erfc, sqrt
from typing import Any, Self

import numpy as np

from coverslip.conformal.rows import Column, coded
from coverslip.conformal.threshold import ALMOST

LEVEL = 0.05
LEAST_SHRINKAGE = 0.05  # directions in which training hardly varied would otherwise be all noise
EDGES = np.geomspace(1e-2, 1e5, 3501)  # bins 0.5% wide, because distances in many dimensions lie close together
BINS = len(EDGES) + 1


@dataclass(frozen=True, eq=False)
class Moments:
    count: np.ndarray  # []
    total: np.ndarray  # [d]
    outer: np.ndarray  # [d, d]

    @classmethod
    def of(cls, embeddings: np.ndarray) -> Self:
        """The sums of embeddings [n, d]."""
        embeddings = np.asarray(embeddings, np.float64)
        return cls(np.array(float(len(embeddings))), embeddings.sum(axis=0), embeddings.T @ embeddings)

    def __add__(self, other: Self) -> Self:
        return type(self)(np.asarray(self.count + other.count), self.total + other.total, self.outer + other.outer)

    def whitening(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean [d], and a matrix [d, d] that makes Mahalanobis distance a plain length."""
        mean = self.total / self.count
        covariance = self.outer / self.count - np.outer(mean, mean)
        variance = covariance.diagonal()
        varies = variance > 1e-10 * mean**2
        # A feature that never varied has no scale of its own, and borrows a typical one.
        spread = np.sqrt(np.where(varies, variance, np.median(variance[varies]) if varies.any() else 1))
        correlation = covariance / np.outer(spread, spread)
        shrinkage = max(len(mean) / (len(mean) + float(self.count)), LEAST_SHRINKAGE)
        variances, directions = np.linalg.eigh(correlation)
        shrunk = (1 - shrinkage) * variances.clip(0) + shrinkage
        return mean, directions / np.sqrt(shrunk) / spread[:, None]


def distances(embeddings: np.ndarray, mean: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """How far each embedding [n, d] lies from the training data."""
    return np.linalg.norm((embeddings - mean) @ matrix, axis=-1)


@dataclass(frozen=True, eq=False)
class Reference:
    """The calibration cases' distances, as two histograms on one fixed grid."""

    cases: np.ndarray  # each of a patient's N cases with weight 1/N
    patients: np.ndarray  # each patient's median

    @classmethod
    def of(cls, distances: np.ndarray, patients: Column = None) -> Self:
        bins = np.searchsorted(EDGES, distances)
        codes = np.arange(len(bins)) if patients is None else coded(patients)[1]
        counts = np.bincount(codes)
        ordered = bins[np.lexsort([bins, codes])]
        starts = counts.cumsum() - counts
        medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) // 2
        return cls(np.bincount(bins, 1 / counts[codes], BINS), np.bincount(medians, minlength=BINS))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.cases + other.cases, self.patients + other.patients)

    def to_dict(self) -> dict[str, Any]:
        """Only the bins that hold anything."""
        bins = np.flatnonzero(self.cases + self.patients)
        return {"bins": bins.tolist(), "cases": self.cases[bins].tolist(), "patients": self.patients[bins].tolist()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        bins = np.array(saved["bins"], np.intp)
        return cls(np.bincount(bins, saved["cases"], BINS), np.bincount(bins, saved["patients"], BINS))

    @property
    def level(self) -> float:
        """The share of familiar cases that may be flagged. No p-value is below 1 / (K + 1)."""
        return max(LEVEL, 1 / (float(self.patients.sum()) + 1))

    def p_values(self, distances: np.ndarray) -> np.ndarray:
        """(1 + the weight at least as far out) / (K + 1). A case's own bin counts as further out."""
        at_least = self.cases[::-1].cumsum()[::-1]
        return (1 + at_least[np.searchsorted(EDGES, distances)]) / (1 + at_least[0])

    def unfamiliar(self, distances: np.ndarray) -> np.ndarray:
        return self.p_values(distances) * ALMOST <= self.level

    def shift_p_value(self, distances: np.ndarray, patients: Column = None) -> float:
        """Do the new patients lie further out? Mann and Whitney's test: normal, corrected for ties and continuity."""
        old, new = self.patients.astype(float), self.of(distances, patients).patients.astype(float)
        pairs = old.sum() * new.sum()
        total = old.sum() + new.sum()
        tied = old + new
        if not pairs or tied.max() == total:
            return 1.0
        wins = new @ (old.cumsum() - old / 2)
        variance = pairs / 12 * (total + 1 - (tied**3 - tied).sum() / (total * (total - 1)))
        return erfc((wins - pairs / 2 - 0.5) / sqrt(2 * variance)) / 2
