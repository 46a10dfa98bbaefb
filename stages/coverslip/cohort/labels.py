"""Labels as written, turned into class indices or scores."""

import math
from collections.abc import Iterable

from coverslip.cohort.tables import to_number

LONGEST_SCALE = 20  # gaps are filled in whole-number scales of up to this many grades


def numeric_classes(labels: Iterable[str]) -> list[str]:
    """The numbers among `labels`, in order. A grade that no case has keeps its place on the scale."""
    values = sorted({value for value in map(to_number, labels) if math.isfinite(value)})
    if values and all(value.is_integer() for value in values) and values[-1] - values[0] < LONGEST_SCALE:
        return [str(grade) for grade in range(int(values[0]), int(values[-1]) + 1)]
    return [str(value).removesuffix(".0") for value in values]


def class_key(label: str) -> float | str:
    """What two spellings of one class share, such as 1 and 1.0, or Benign and benign."""
    value = to_number(label)
    return value if math.isfinite(value) else label.strip().casefold()


def grade_problem(label: str, classes: list[str] | None) -> str:
    if not label:
        return "its label is blank"
    if classes:
        return "" if class_key(label) in map(class_key, classes) else f"its label {label!r} is none of {classes}"
    is_number = isinstance(class_key(label), float)
    return "" if is_number else f"its label {label!r} is not a number; list named grades, in order, in ingest.classes"


def score_problem(label: str) -> str:
    return "" if 0 <= to_number(label) <= 1 else f"its label {label!r} is not a number from 0 to 1, or a percentage"
