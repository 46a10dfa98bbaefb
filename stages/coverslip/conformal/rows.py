"""A model's outputs for some cases, with what is known about those cases."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from coverslip.conformal.masks import CUTS
from coverslip.core.errors import CoverslipError

BY_CLASS = "class"  # the grouping that needs no column: the label itself
MISSING = ""  # the group of a case that has none
OUTPUT_AXES = {
    "probabilities": 2,
    "prediction": 1,
    "quantile_low": 1,
    "quantile_high": 1,
    "missed": 2,
    "area": 2,
    "negative": 1,
}
COLUMNS = (*OUTPUT_AXES, "single", "labels", "patients", "folds")

Column = Any  # given as anything array-like, kept as an array, and None where absent


class BadRowsError(CoverslipError):
    """Keeps the first bad row's index, so that a caller who read a file can name the row there."""

    def __init__(self, bad: np.ndarray, fault: str, remedy: str) -> None:
        self.first = int(bad.argmax())
        self.cause = f"{fault} ({bad.sum()} of {len(bad)} rows); {remedy}"
        super().__init__(f"row {self.first + 1}: {self.cause}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    """One row a case. Give the fields that you have; they are checked here, and nowhere later."""

    probabilities: Column = None  # [n, C]
    prediction: Column = None  # [n]
    quantile_low: Column = None  # [n]
    quantile_high: Column = None  # [n]
    missed: Column = None  # [n, G], from `mask_curves`
    area: Column = None  # [n, G], from `mask_curves`
    negative: Column = None  # [n]: the probability of no disease, for ruling out without class probabilities
    single: Column = None  # [n]: the index of the one class that is answered, where that is not the likeliest
    labels: Column = None  # [n]: a class's index, a value, or whether there is a lesion or disease
    patients: Column = None  # [n]; without it, each row is a patient
    groups: dict[str, Column] = field(default_factory=dict)  # [n] each, as text
    folds: Column = None  # [n]: for out-of-fold outputs, which fold's network gave each, from 0
    by_fold: tuple["Rows", ...] = ()  # for outputs that are the mean over folds' networks, each network's own
    limits: tuple[float, float] = (-np.inf, np.inf)  # the values that a label can take
    classes: tuple[str, ...] = ()  # a name for each column of probabilities; by default its index

    def __post_init__(self) -> None:
        self._convert()
        self._check_shapes()
        if self.probabilities is not None:
            self._check_probabilities()
        if not self.limits[0] < self.limits[1]:
            raise CoverslipError(f"the range must run from low to high, not {self.limits[0]} to {self.limits[1]}")
        if BY_CLASS in self.groups:
            raise CoverslipError(f"the group name '{BY_CLASS}' stands for the label; give that group another name")
        if self.patients is not None:
            _refuse(self.patients == MISSING, "the patient is missing", "name a patient in every row")
        if self.labels is not None:
            self._set("labels", self._checked_labels())

    def __len__(self) -> int:
        return len(next(iter(self._present(COLUMNS).values())))

    def __getitem__(self, which: Any) -> Self:
        """The rows that a mask, indices or a slice picks."""
        groups = {name: values[which] for name, values in self.groups.items()}
        columns = {name: values[which] for name, values in self._present(COLUMNS).items()}
        return replace(self, groups=groups, by_fold=tuple(fold[which] for fold in self.by_fold), **columns)

    def followed_by(self, other: Self) -> Self:
        """The rows of both, with the fields that both have. Their patients are taken to be different people."""
        columns: dict[str, Column] = {
            name: None if getattr(other, name) is None else np.concatenate([values, getattr(other, name)])
            for name, values in self._present(COLUMNS).items()
        }
        if self.patients is not None or other.patients is not None:
            columns["patients"] = np.concatenate([self.patient_codes, other.patient_codes + len(self)])
        groups = {name: np.concatenate([self.group(name), other.group(name)]) for name in self.groups}
        return replace(self, groups=groups, by_fold=(), **columns)

    def group(self, name: str) -> np.ndarray:
        """Each row's value for the grouping `name`, which is `MISSING` throughout if the rows lack it."""
        return self.groups[name] if name in self.groups else np.full(len(self), MISSING, object)

    @property
    def are_masks(self) -> bool:
        return self.missed is not None or self.area is not None

    @property
    def are_screened(self) -> bool:
        """Whether the only question is disease or none."""
        return self._present(OUTPUT_AXES).keys() == {"negative"}

    @property
    def point(self) -> np.ndarray:
        """The point estimate: the prediction, or else the middle of the quantiles."""
        return (self.quantile_low + self.quantile_high) / 2 if self.prediction is None else self.prediction

    @property
    def single_labels(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) if self.single is None else self.single

    @cached_property
    def patient_codes(self) -> np.ndarray:
        return np.arange(len(self)) if self.patients is None else coded(self.patients)[1]

    @cached_property
    def weights(self) -> np.ndarray:
        """1/N for each of a patient's N rows. A case with no lesion or disease has nothing to miss, and gets 0."""
        only_positive = (self.are_masks or self.are_screened) and self.labels is not None
        return self._shared_by_patient(self.labels if only_positive else np.ones(len(self)))

    @cached_property
    def size_weights(self) -> np.ndarray:
        """The weights of the answers' mean size. Ruling out is worth the share of negative cases that it clears."""
        return self._shared_by_patient(~self.labels) if self.are_screened else self.weights

    def _shared_by_patient(self, counts: np.ndarray) -> np.ndarray:
        return counts / np.maximum(np.bincount(self.patient_codes, counts), 1)[self.patient_codes]

    def _present(self, names: Iterable[str]) -> dict[str, Column]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _convert(self) -> None:
        for name, values in self._present([*OUTPUT_AXES, "labels"]).items():
            self._set(name, _numbers(name, values, OUTPUT_AXES.get(name, 1)))
        if self.patients is not None:
            self._set("patients", _text(self.patients))
        for name, indices in self._present(["single", "folds"]).items():
            self._set(name, np.asarray(indices, np.intp))
        self._set("groups", {name: _text(values) for name, values in self.groups.items()})

    def _check_shapes(self) -> None:
        if not self._present(OUTPUT_AXES):
            raise CoverslipError("there are no model outputs; give probabilities, a prediction, quantiles or curves")
        if (self.quantile_low is None) != (self.quantile_high is None):
            raise CoverslipError("quantile_low and quantile_high go together; give both or neither")
        lengths = {name: len(values) for name, values in [*self._present(COLUMNS).items(), *self.groups.items()]}
        if len(set(lengths.values())) > 1:
            raise CoverslipError(f"every field needs one entry a row, but their lengths are {lengths}")
        for name, curves in self._present(["missed", "area"]).items():
            if curves.shape[1] != len(CUTS):
                raise CoverslipError(f"{name} needs a value at each of {len(CUTS)} cuts; make it with mask_curves")
            _refuse(((curves < 0) | (curves > 1)).any(axis=1), f"{name} is not a share", "make it with mask_curves")

    def _check_probabilities(self) -> None:
        count = self.probabilities.shape[1]
        self._set("classes", tuple(map(str, self.classes if len(self.classes) else range(count))))
        if count < 2 or not count == len(self.classes) == len(set(self.classes)):
            raise CoverslipError("give a column of probabilities for each of two or more classes, each named once")
        remedy = "give every class's probability, after the softmax and not in per cent"
        rounding = min(0.005 * count, 0.05) + 1e-9  # what saving two decimals can cost
        _refuse((self.probabilities < 0).any(axis=1), "a probability is negative", remedy)
        _refuse(abs(self.probabilities.sum(axis=1) - 1) > rounding, "the probabilities do not sum to 1", remedy)

    def _checked_labels(self) -> np.ndarray:
        if self.are_masks or self.are_screened:
            _refuse(~np.isin(self.labels, (0, 1)), "the label is not true or false", "say whether there is a lesion")
            return self.labels.astype(bool)
        if self.probabilities is not None:
            known = np.isin(self.labels, np.arange(len(self.classes)))
            _refuse(~known, "the label is no class", f"number the classes 0 to {len(self.classes) - 1}")
            return self.labels.astype(np.intp)
        low, high = self.limits
        outside = (self.labels < low) | (self.labels > high)
        _refuse(outside, f"the label is outside the range {low:g} to {high:g}", "correct the label or the range")
        return self.labels


def coded(values: Iterable[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct values in order of appearance, and each value's index among them."""
    indices: dict[Any, int] = {}
    codes = np.array([indices.setdefault(value, len(indices)) for value in values], np.intp)
    return list(indices), codes


def require_new_patients(calibration: Column, new: Column) -> None:
    """A patient who helped to set the threshold is not a new patient, and would flatter it."""
    shared = sorted(set(calibration) & set(new)) if calibration is not None and new is not None else []
    if shared:
        raise CoverslipError(
            f"patient '{shared[0]}' is in both the calibration rows and the new ones ({len(shared)} in all); "
            "keep each patient's rows on one side"
        )


def _numbers(name: str, values: Any, axes: int) -> np.ndarray:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise CoverslipError(f"{name} must be an array of numbers: {error}") from None
    if numbers.ndim != axes:
        raise CoverslipError(f"{name} must have shape {'[n]' if axes == 1 else '[n, columns]'}, not {numbers.shape}")
    finite = np.isfinite(numbers).all(axis=tuple(range(1, axes)))
    _refuse(~finite, f"{name} is NaN or infinite", "correct or remove those rows")
    return numbers


def _text(values: Any) -> np.ndarray:
    cells = np.asarray(values, object).ravel()
    return np.array([MISSING if cell is None or cell != cell else str(cell) for cell in cells], object)


def _refuse(bad: Column, fault: str, remedy: str) -> None:
    if bad.any():
        raise BadRowsError(bad, fault, remedy)
