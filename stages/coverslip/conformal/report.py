"""What an audit says of one method. It is plain JSON, and docs/any-model.md explains each key."""

from typing import Any, TypedDict


class Verdict(TypedDict):
    verdict: str | None
    verdict_group: str | None
    patients_needed: int | None


class Report(Verdict, total=False):
    coverage: float | None
    coverage_low: float | None
    coverage_high: float | None
    miss_rate: float | None
    missed_positive: float | None
    mean_size: float | None
    mean_width: float | None
    mean_area: float | None
    cleared_negative: float | None
    lowest_coverage: float | None
    lowest_group: str | None
    fsc: float | None
    ssc: float | None
    single_share: float | None
    single_accuracy: float | None
    by_group: dict[str, dict[str, dict[str, Any]]]
    p_value: float | None
    resplit: dict[str, float | None]
    reasons: list[str]
    patients: dict[str, int]
