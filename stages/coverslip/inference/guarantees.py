"""Everything that one model learns from its calibration cases."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from coverslip.conformal import Calibration, Method, Reference, calibrate, distances, label_scores
from coverslip.conformal.rows import BY_CLASS
from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.inference.outputs import Outputs, conformal_rows

CALIBRATION = "calibration.json"


def group_columns(methods: Iterable[Method]) -> list[str]:
    return [method.group for method in methods if method.group and method.group != BY_CLASS]


@dataclass(frozen=True)
class Guarantees:
    alpha: float
    delta: float | None
    calibrations: dict[str, Calibration]  # by method; the first is the default
    reference: Reference  # for the unfamiliar flag

    @classmethod
    def of(cls, outputs: Outputs, methods: dict[str, Method], alpha: float, delta: float | None) -> Self:
        """Calibrate each method that the model's outputs allow: one without quantiles has no CQR."""
        rows = outputs.rows("calibration", group_columns(methods.values()))
        calibrations = {name: calibrate(rows, method) for name, method in methods.items() if method.fits(rows)}
        if not calibrations:
            raise CoverslipError(f"conformal.run: none of {', '.join(methods)} works on this model's outputs")
        for calibration in calibrations.values():
            calibration.thresholds(alpha, delta)  # refuses a delta that could not hold
        reference = Reference.of(outputs.arrays["distance"][outputs.part("calibration").index], rows.patients)
        return cls(alpha, delta, calibrations, reference)

    @property
    def methods(self) -> dict[str, Method]:
        return {name: calibration.method for name, calibration in self.calibrations.items()}

    def applied_to(self, probe: Arrays, classes: Iterable[str], whitening: Arrays) -> dict[str, list[float]]:
        """Every number between a probe's outputs and its answers, for later code to be held to."""
        rows = conformal_rows({name: values[None] for name, values in probe.items()}, classes)
        distance = distances(probe["embedding"][None], **whitening)
        steps = {"unfamiliar": [distance, self.reference.p_values(distance)]}
        for name, calibration in self.calibrations.items():
            thresholds = calibration.thresholds(self.alpha, self.delta)
            steps[name] = [np.array(list(thresholds.values()))]
            for group in list(thresholds)[:1]:
                in_group = replace(rows, groups={name: [group] for name in group_columns([calibration.method])})
                steps[name].append(calibration.predict(in_group, self.alpha, self.delta).sizes(in_group))
            if rows.classes:
                steps[name].append(label_scores(rows, calibration.method)[0])
        return {name: np.nan_to_num(np.concatenate(numbers)).tolist() for name, numbers in steps.items()}

    def to_dict(self) -> dict[str, Any]:
        methods = {name: calibration.to_dict() for name, calibration in self.calibrations.items()}
        return {"alpha": self.alpha, "delta": self.delta, "methods": methods, "reference": self.reference.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        calibrations = {name: Calibration.from_dict(method) for name, method in saved["methods"].items()}
        return cls(saved["alpha"], saved["delta"], calibrations, Reference.from_dict(saved["reference"]))
