"""Everything that one model learns from its calibration cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

from coverslip.config.conformal import ConformalSettings
from coverslip.conformal import Answers, Calibration, Method, Reference, Rows, calibrate
from coverslip.conformal.across_sites import calibrate_across_sites, joined
from coverslip.conformal.cross import CrossCalibration, cross_calibrate
from coverslip.conformal.rows import BY_CLASS
from coverslip.core.errors import CoverslipError
from coverslip.inference.outputs import Outputs
from coverslip.tasks.base.answers import Answering


def groups_of(methods: Iterable[Method]) -> list[str]:
    """The groupings that cases must state for these methods."""
    return [method.group for method in methods if method.group and method.group != BY_CLASS]


def methods_for(settings: ConformalSettings, answering: Answering) -> dict[str, Method]:
    """The chosen methods, with the positive classes as the cohort spells them."""

    def completed(method: Method) -> Method:
        positive = answering.positive(list(method.positive) or settings.positive or [])
        return replace(method, positive=tuple(positive)) if method.rules_out else method

    return {name: completed(method) for name, method in settings.chosen.items()}


@dataclass(frozen=True)
class Guarantees:
    alpha: float
    delta: float | None
    rule_out_alpha: float
    positive: list[str]  # the classes that mean disease, where any were stated
    calibrations: dict[str, Calibration]  # by method; the first is the default
    reference: Reference  # for the unfamiliar flag

    @classmethod
    def of(cls, outputs: Outputs, settings: ConformalSettings) -> Self:
        """Calibrate each method that the model's outputs allow: one without quantiles has no CQR."""
        methods = methods_for(settings, outputs.answering)
        rows = outputs.rows("calibration", groups_of(methods.values()))
        learn = calibrate_across_sites if outputs.facts.federation else calibrate
        learn = learn if rows.folds is None else cross_calibrate
        calibrations = {name: learn(rows, method) for name, method in methods.items() if method.fits(rows)}
        if not calibrations:
            raise CoverslipError(f"conformal.run: none of {', '.join(methods)} works on this model's outputs")
        reference = Reference.of(outputs.arrays["distance"][outputs.part("calibration").index], rows.patients)
        positive = outputs.answering.positive(settings.positive or [])
        guarantees = cls(settings.alpha, settings.delta, settings.rule_out_alpha, positive, calibrations, reference)
        for name in calibrations:
            guarantees.thresholds(name)  # refuses a delta that could not hold
        return guarantees

    @classmethod
    def joined(cls, sites: Sequence[Self]) -> Self:
        """A federation's, from each site's own."""
        calibrations = {name: joined([site.calibrations[name] for site in sites]) for name in sites[0].methods}
        return replace(sites[0], calibrations=calibrations, reference=reduce(add, (site.reference for site in sites)))

    @property
    def are_on_grid(self) -> bool:
        return any(calibration.is_on_grid for calibration in self.calibrations.values())

    @property
    def methods(self) -> dict[str, Method]:
        return {name: calibration.method for name, calibration in self.calibrations.items()}

    @property
    def alphas(self) -> dict[str, float]:
        return {name: self.rule_out_alpha if method.rules_out else self.alpha for name, method in self.methods.items()}

    def with_alpha(self, name: str, alpha: float) -> Self:
        """With another error rate for that method."""
        return replace(self, rule_out_alpha=alpha) if self.methods[name].rules_out else replace(self, alpha=alpha)

    def thresholds(self, name: str) -> dict[str, float]:
        return self.calibrations[name].thresholds(self.alphas[name], self.delta)

    def answers(self, name: str, rows: Rows) -> Answers:
        return self.calibrations[name].predict(rows, self.alphas[name], self.delta)

    def to_dict(self) -> dict[str, Any]:
        return {
            "alpha": self.alpha,
            "delta": self.delta,
            "rule_out_alpha": self.rule_out_alpha,
            "positive": self.positive,
            "methods": {name: calibration.to_dict() for name, calibration in self.calibrations.items()},
            "reference": self.reference.to_dict(),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        calibrations = {
            name: (CrossCalibration if "folds" in method else Calibration).from_dict(method)
            for name, method in saved["methods"].items()
        }
        reference = Reference.from_dict(saved["reference"])
        return cls(saved["alpha"], saved["delta"], saved["rule_out_alpha"], saved["positive"], calibrations, reference)
