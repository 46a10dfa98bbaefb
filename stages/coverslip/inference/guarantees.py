"""Everything that one model learns from its calibration cases."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from coverslip.conformal import Calibration, Method, Reference, calibrate
from coverslip.conformal.rows import BY_CLASS
from coverslip.core.errors import CoverslipError
from coverslip.inference.outputs import Outputs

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
        distances = outputs.arrays["distance"][outputs.part("calibration").index]
        return cls(alpha, delta, calibrations, Reference.of(distances, rows.patients))

    @property
    def methods(self) -> dict[str, Method]:
        return {name: calibration.method for name, calibration in self.calibrations.items()}

    def to_dict(self) -> dict[str, Any]:
        methods = {name: calibration.to_dict() for name, calibration in self.calibrations.items()}
        return {"alpha": self.alpha, "delta": self.delta, "methods": methods, "reference": self.reference.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        calibrations = {name: Calibration.from_dict(method) for name, method in saved["methods"].items()}
        return cls(saved["alpha"], saved["delta"], calibrations, Reference.from_dict(saved["reference"]))
