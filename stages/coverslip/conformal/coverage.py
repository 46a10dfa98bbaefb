"""Coverage and size as plain numbers, overall and by group, with each patient counting once."""

from itertools import pairwise
from typing import Any

import numpy as np

from coverslip.conformal.resplits import Outcomes, weighted_mean
from coverslip.conformal.rows import BY_CLASS, MISSING, Rows, coded
from coverslip.conformal.verdict import coverage_bounds

LARGE_SET = 4  # sets of this size and above are too rare to judge apart
BY_RANGE = "true value"  # what classes are to sets, for intervals
RANGE_QUANTILES = (0, 0.25, 0.5, 0.75, 0.9, 1)  # the top tenth stands alone, as intervals miss most there


def number(value: Any) -> float | None:
    """JSON has no NaN and no infinity."""
    return float(value) if np.isfinite(value) else None


def size_name(rows: Rows) -> str:
    if rows.are_screened:
        return "cleared_negative"
    return "mean_area" if rows.are_masks else "mean_size" if rows.classes else "mean_width"


def count_patients(rows: Rows) -> int:
    """For masks and for ruling out, only patients with a lesion or disease count."""
    return round(rows.weights.sum())


def coverage_report(rows: Rows, outcomes: Outcomes) -> dict[str, Any]:
    coverage = outcomes.coverage
    by_group = {name: _by_group(rows, outcomes, *coded(values)) for name, values in rows.groups.items()}
    fsc, _ = lowest_coverage(by_group)  # as published, which leaves out the labels
    if rows.classes:
        by_group[BY_CLASS] = _by_group(rows, outcomes, list(rows.classes), rows.labels)
    elif len(rows) and not (rows.are_masks or rows.are_screened):
        by_group[BY_RANGE] = _by_group(rows, outcomes, *score_ranges(rows.labels))
    lowest, lowest_group = lowest_coverage(by_group)
    return {
        **with_bounds(coverage, rows.weights.sum()),
        **({"miss_rate": number(1 - coverage)} if rows.are_masks else {}),
        **({"missed_positive": number(1 - coverage)} if rows.are_screened else {}),
        size_name(rows): number(outcomes.mean_size),
        "fsc": fsc,
        "lowest_coverage": lowest,
        "lowest_group": lowest_group,
        "by_group": by_group,
    }


def with_bounds(coverage: Any, patients: float) -> dict[str, float | None]:
    low, high = coverage_bounds(coverage * patients, patients) if patients else (np.nan, np.nan)
    return {"coverage": number(coverage), "coverage_low": number(low), "coverage_high": number(high)}


def lowest_coverage(by_group: dict[str, dict[str, dict[str, Any]]]) -> tuple[float | None, str | None]:
    """The lowest coverage in any group of any grouping, and whose it is."""
    coverages = [
        (group["coverage"], f"{grouping} '{name}'")
        for grouping, groups in by_group.items()
        for name, group in groups.items()
    ]
    return min(coverages, default=(None, None))


def score_ranges(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Named ranges of the true values, and each value's index among them."""
    edges = np.unique(np.quantile(values, RANGE_QUANTILES, method="lower"))
    names = [f"up to {edges[min(1, len(edges) - 1)]:g}"]
    names += [f"over {low:g}, to {high:g}" for low, high in pairwise(edges[1:])]
    return names, np.searchsorted(edges[1:], values)


def set_report(outcomes: Outcomes) -> dict[str, float | None]:
    """How coverage depends on the size of the set."""
    sizes = np.minimum(outcomes.sizes, LARGE_SET)
    by_size = [
        number(weighted_mean(outcomes.covered, outcomes.weights * (sizes == size))) for size in range(1, LARGE_SET + 1)
    ]
    return {
        "ssc": min((coverage for coverage in by_size if coverage is not None), default=None),
        "single_share": number(weighted_mean(sizes == 1, outcomes.weights)),
        "single_accuracy": by_size[0],
    }


def _by_group(rows: Rows, outcomes: Outcomes, names: list[str], codes: np.ndarray) -> dict[str, dict[str, Any]]:
    def means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            totals = np.bincount(codes, np.where(weights > 0, values, 0) * weights, len(names))
            return totals / np.bincount(codes, weights, len(names))

    coverages = means(outcomes.covered, outcomes.weights)
    sizes = means(outcomes.sizes, outcomes.size_weights)
    tested = outcomes.weights > 0
    weights = np.bincount(codes[tested], rows.weights[tested], len(names))  # the rows' own: re-splits add no patient
    pairs = np.sort(rows.patient_codes[tested] * len(names) + codes[tested])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # many times quicker than np.unique
    patients = np.bincount(pairs % len(names), minlength=len(names))
    return {
        name: with_bounds(coverages[code], weights[code])
        | {size_name(rows): number(sizes[code]), "patients": int(patients[code])}
        for code, name in enumerate(names)
        if patients[code] and name != MISSING
    }
