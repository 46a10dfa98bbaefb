"""Labels as written, turned into class indices or scores."""

import math
from collections.abc import Iterable

from coverslip.cohort.tables import to_number
from coverslip.core.errors import CoverslipError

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


def class_indices(labels: Iterable[str], classes: list[str]) -> list[float]:
    index = {class_key(name): float(place) for place, name in enumerate(classes)}
    if len(index) < len(classes):
        raise CoverslipError(f"ingest.classes names a class twice: {classes}")
    if len(index) < 2:
        raise CoverslipError(f"every case has the label {classes[0]}; grading needs at least two")
    return [index[class_key(label)] for label in labels]


def grade_problems(label: str, classes: list[str] | None) -> list[str]:
    if not label:
        return ["its label is blank"]
    if classes and class_key(label) not in map(class_key, classes):
        return [f"its label {label!r} is none of {', '.join(classes)}"]
    if not classes and isinstance(class_key(label), str):
        return [f"its label {label!r} is not a number; list named grades, in order, in ingest.classes"]
    return []


def score_problems(label: str) -> list[str]:
    return [] if 0 <= to_number(label) <= 1 else [f"its label {label!r} is not a number from 0 to 1, or 0% to 100%"]
