"""Coverage and size as plain numbers, overall and by group, with each patient counting once."""

from typing import Any

import numpy as np

from coverslip.conformal.resplits import Outcomes
from coverslip.conformal.rows import BY_CLASS, MISSING, Rows, coded

LARGE_SET = 4  # sets of this size and above are too rare to judge apart


def number(value: Any) -> float | None:
    """JSON has no NaN and no infinity."""
    return float(value) if np.isfinite(value) else None


def size_name(rows: Rows) -> str:
    return "mean_area" if rows.are_masks else "mean_size" if rows.classes else "mean_width"


def count_patients(rows: Rows) -> int:
    """For masks, only patients with a lesion count."""
    return round(rows.weights.sum())


def figures(rows: Rows, outcomes: Outcomes) -> dict[str, Any]:
    coverage = outcomes.mean(outcomes.covered)
    by_group = {name: _by_group(rows, outcomes, *coded(values)) for name, values in rows.groups.items()}
    lowest = min((group["coverage"] for groups in by_group.values() for group in groups.values()), default=None)
    if rows.classes:
        by_group[BY_CLASS] = _by_group(rows, outcomes, list(rows.classes), rows.labels)
    return {
        "coverage": number(coverage),
        **({"miss_rate": number(1 - coverage)} if rows.are_masks else {}),
        size_name(rows): number(outcomes.mean(outcomes.sizes)),
        "fsc": lowest,
        "by_group": by_group,
    }


def set_figures(outcomes: Outcomes) -> dict[str, float | None]:
    """How coverage depends on the size of the set."""
    sizes = np.minimum(outcomes.sizes, LARGE_SET)
    by_size = [
        number(outcomes._replace(weights=outcomes.weights * (sizes == size)).mean(outcomes.covered))
        for size in range(1, LARGE_SET + 1)
    ]
    return {
        "ssc": min((coverage for coverage in by_size if coverage is not None), default=None),
        "single_share": number(outcomes.mean(sizes == 1)),
        "single_accuracy": by_size[0],
    }


def _by_group(rows: Rows, outcomes: Outcomes, names: list[str], codes: np.ndarray) -> dict[str, dict[str, Any]]:
    tested = outcomes.weights > 0
    codes, weights = codes[tested], outcomes.weights[tested]
    weight, covered, size = (
        np.bincount(codes, weights * values, len(names))
        for values in (1, outcomes.covered[tested], outcomes.sizes[tested])
    )
    pairs = np.unique(rows.patient_codes[tested] * len(names) + codes)
    patients = np.bincount(pairs % len(names), minlength=len(names))
    return {
        name: {
            "coverage": number(covered[code] / weight[code]),
            size_name(rows): number(size[code] / weight[code]),
            "patients": int(patients[code]),
        }
        for code, name in enumerate(names)
        if patients[code] and name != MISSING
    }
