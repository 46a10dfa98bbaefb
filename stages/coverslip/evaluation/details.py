"""What evaluation hands to the report, and the few of those numbers that DVC tracks."""

import math
from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from coverslip.cohort.cases import ModelFacts
from coverslip.conformal.report import Report
from coverslip.tasks import Task

SIZES = ("mean_size", "mean_width", "mean_area", "cleared_negative")
TRACKED_FOR_A_METHOD = (
    *("verdict", "verdict_group", "patients_needed", "coverage", "coverage_low", "coverage_high"),
    *("miss_rate", "missed_positive", *SIZES, "beats_baseline", "lowest_coverage", "fsc", "ssc"),
    *("single_share", "single_accuracy", "area_ratio", "false_mass", *(f"val_{size}" for size in SIZES)),
)


class MethodDetails(Report, total=False):
    size_interval: list[float]
    baseline_size: float | None
    narrowing: tuple[float, float, float]  # a Gain
    beats_baseline: bool
    sweep: dict[str, list[float]]
    forfeits: list[str]


class Details(TypedDict):
    """Aggregate numbers only."""

    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    baseline: dict[str, float]
    positive: list[str]  # the classes that sensitivity is about, where that is not each in turn
    by_class: dict[str, list[float]]  # recall, and its interval
    by_site: dict[str, dict[str, float]]
    site_mean: dict[str, float]
    site_intervals: dict[str, list[float]]
    unfamiliar_level: float
    methods: dict[str, MethodDetails]


def tracked(details: Mapping[str, Any], facts: ModelFacts, training: dict[str, Any]) -> dict[str, Any]:
    """One model's entry in reports/<study>.json. Each number is a column of `dvc exp show`."""
    methods = {
        name: {key: report[key] for key in TRACKED_FOR_A_METHOD if key in report}
        for name, report in details["methods"].items()
    }
    cohort = {"synthetic": facts.synthetic, "counted": facts.counted}
    return cohort | details["metrics"] | details["baseline"] | training | methods


def preferred(task: Task, metrics: Mapping[str, Mapping[str, Any]]) -> str:
    """The name of the model with the best validation figure, or the first of equals."""
    figures = {name: figure for name, own in metrics.items() if (figure := own.get(f"val_{task.main}")) is not None}
    return max(figures, key=lambda name: figures[name], default=next(iter(metrics)))


def rounded(value: Any) -> Any:
    """Plain JSON at four decimals, or three digits. NaN becomes null, or it would show as changed in every diff."""
    if isinstance(value, dict):
        return {key: rounded(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(member) for member in value]
    if isinstance(value, float | np.floating):
        return _short(float(value)) if math.isfinite(value) else None
    return value


def _short(value: float) -> float:
    """A score's unit may be tiny, but what lies below 1e-12 is only rounding."""
    short = round(value, 4) if abs(value) >= 0.01 else round(float(f"{value:.3g}"), 12)
    return short + 0.0  # which turns -0.0 into 0.0
