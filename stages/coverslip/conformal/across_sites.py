"""Calibrate over sites that keep their cases: each sends weighted histograms on one fixed grid.

Scores are rounded up, so no threshold is lower than the exact one. Any of S sites may bring the next patient, so
infinity has weight S (after Lu et al. 2023). The promise is to the mixture of the sites, each weighted by its
calibration patients plus one. Masks need no rounding, since their losses already lie on a fixed grid.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coverslip.conformal.calibration import Calibration, calibrate
from coverslip.conformal.methods import Method
from coverslip.conformal.rows import Rows
from coverslip.conformal.threshold import Histogram, Scores
from coverslip.core.errors import CoverslipError

BY_SITE = "site"
STEP = 1 / 16


def _portable(edges: np.ndarray) -> np.ndarray:
    """Without the last digits, in which processors differ."""
    return np.array([float(f"{edge:.10g}") for edge in edges])


# Even in logits, because confident networks crowd both ends. A sum of probabilities can pass 1 by rounding.
PROBABILITY_EDGES = _portable(np.r_[0, 1 / (1 + np.exp(-np.arange(-16, 16 + STEP, STEP))), 1, 1.1])

# Shares of the label's range. Each is 4.4% above the last, so a range that is declared too wide costs nothing.
_SHARES = _portable(2 ** np.arange(-16, STEP, STEP))
ERROR_EDGES = np.r_[-_SHARES[::-1], 0, _SHARES]  # CQR's score is negative inside its band


def calibrate_across_sites(rows: Rows, method: Method) -> Calibration:
    """One site's message, or from the rows of several, what joining their messages gives."""
    calibration = calibrate(rows, method)
    if method.score == "risk":
        return calibration
    if method.takes_a_shortcut:
        raise CoverslipError("the published shortcuts percentile and pool_small_groups do not apply across sites")
    edges = _edges(method.view(rows))
    histograms = {name: _rounded_up(scores, edges) for name, scores in calibration.evidence.items()}
    return _answering_for(len(set(rows.group(BY_SITE))), replace(calibration, evidence=histograms))


def joined(sites: Sequence[Calibration]) -> Calibration:
    """From each site's own `calibrate_across_sites`."""
    together = Calibration.pooled(sites)
    return together if together.method.score == "risk" else _answering_for(len(sites), together)


def _edges(rows: Rows) -> np.ndarray:
    if rows.classes or rows.are_screened:
        return PROBABILITY_EDGES
    low, high = rows.limits
    if np.isinf(high - low):
        raise CoverslipError("calibrating a score across sites needs its range")
    return (high - low) * ERROR_EDGES


def _rounded_up(known: Scores, edges: np.ndarray) -> Histogram:
    weights = np.bincount(np.searchsorted(edges, known.scores), known.weights, len(edges) + 1)
    filled = np.flatnonzero(weights[:-1])
    return Histogram(edges[filled], weights[filled], overflow=np.array(weights[-1]), sites=np.array(1))


def _answering_for(sites: int, calibration: Calibration) -> Calibration:
    """A site that has nobody in a group may still bring its next patient, unless the group is another site."""
    count = np.array(1 if calibration.method.group == BY_SITE else sites)
    evidence = {name: replace(histogram, sites=count) for name, histogram in calibration.evidence.items()}
    return replace(calibration, evidence=evidence)
