"""Calibrate once; choose alpha and answer for new cases later."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import floor, isfinite
from typing import Any, Self

import numpy as np

from coverslip.conformal.answers import Answers
from coverslip.conformal.methods import Method
from coverslip.conformal.predictor import ConformalPredictor
from coverslip.conformal.rows import BY_CLASS, MISSING, Rows
from coverslip.conformal.threshold import (
    ALMOST,
    Evidence,
    Histogram,
    Losses,
    Scores,
    count_sites,
    group_thresholds,
    patients_needed,
)
from coverslip.core.errors import CoverslipError

NAMED_CLASSES = 6  # in one reason


@dataclass(frozen=True, eq=False)
class Calibration:
    method: Method
    evidence: Evidence
    classes: tuple[str, ...] = ()

    def thresholds(self, alpha: float, delta: float | None = None) -> dict[str, float]:
        """Each group's threshold, or for masks its logit cut. Infinity means that nothing can be ruled out."""
        return {name: float(at) for name, at in group_thresholds(self.evidence, self.method, alpha, delta).items()}

    def promised(self, alpha: float, delta: float | None = None) -> list[str]:
        """The groups whose promise could fail. The others always get the full answer."""
        return [name for name, threshold in self.thresholds(alpha, delta).items() if isfinite(threshold)]

    def predict(self, rows: Rows, alpha: float, delta: float | None = None) -> Answers:
        predictor = ConformalPredictor(rows, self.method)
        if rows.classes != self.classes:
            raise CoverslipError(f"calibration had the classes {self.classes}, but the new rows have {rows.classes}")
        thresholds = group_thresholds(self.evidence, self.method, alpha, delta)
        names, codes = predictor.groups
        needed = patients_needed(alpha, delta, self.sites)
        unbounded = [name for name in names if np.isinf(thresholds[name])]
        if self.method.group == BY_CLASS:  # any class could be the true one, so every row gets the reason
            reasons = np.array([_rare_classes(unbounded, needed)] * len(rows), object)
        else:
            why = {name: f"{self._cause(name, needed)}, so {self._everything}" for name in unbounded}
            reasons = np.array([why.get(name, "") for name in names], object)[codes]
        return replace(predictor.answers(thresholds), reasons=reasons)

    def to_dict(self) -> dict[str, Any]:
        groups = {
            name: {key: values.tolist() for key, values in vars(group).items()} for name, group in self.evidence.items()
        }
        return {"method": asdict(self.method), "classes": list(self.classes), "groups": groups}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        method = Method(**saved["method"])
        evidence = {
            name: _kind_of(group)(**{key: np.array(values, float) for key, values in group.items()})
            for name, group in saved["groups"].items()
        }
        return cls(method, evidence, tuple(saved["classes"]))

    @staticmethod
    def pooled(parts: Sequence["Calibration"]) -> "Calibration":
        by_group: dict[str, list[Any]] = {}
        for part in parts:
            for name, evidence in part.evidence.items():
                by_group.setdefault(name, []).append(evidence)
        evidence = {name: group[0].pooled(group) for name, group in by_group.items()}
        return Calibration(parts[0].method, evidence, parts[0].classes)

    @property
    def patients(self) -> int:
        """How many calibrated, of those that the promise is about."""
        return round(sum(float(group.patients) for group in self.evidence.values()))

    @property
    def is_on_grid(self) -> bool:
        return any(isinstance(group, Histogram) for group in self.evidence.values())

    @property
    def sites(self) -> int:
        """How many sites share each threshold, each with a new patient to allow for."""
        if self.is_on_grid:
            return int(max(group.sites for group in self.evidence.values()))
        return int(count_sites(self.evidence)) if self.method.pooled_cut else 1

    @property
    def _everything(self) -> str:
        if self.method.rules_out:
            return "no case is cleared"
        if self.method.score == "risk":
            return "the safe mask is the whole image"
        return "this is the full set" if self.classes else "this is the full range"

    def _cause(self, name: str, needed: int) -> str:
        subject = ""
        groups = list(self.evidence.values())
        if self.method.promises_each_group and not self.method.pool_small_groups:
            if name == MISSING:
                return f"the {self.method.group} is missing"
            subject = f" in {self.method.group} '{name}'"
            if name not in self.evidence:
                return f"calibration has not seen {self.method.group} '{name}' ({needed} patients are needed)"
            groups = [self.evidence[name]]
        patients = floor(10 * sum(group.patients for group in groups) / ALMOST) / 10  # 8.96 must not read as 9
        if patients >= needed and self.is_on_grid:
            return f"too many calibration errors{subject} were wider than the whole range"
        if patients >= needed:
            return f"the model missed too much of the calibration lesions{subject} at every cut"
        kind = "positive " if self.method.rules_out else ""
        return f"too few {kind}calibration patients{subject} ({patients:g}, and {needed} are needed)"


def calibrate(rows: Rows, method: Method) -> Calibration:
    """Learn from labelled rows of patients whom the model has never seen."""
    predictor = ConformalPredictor(rows, method)
    return Calibration(method, predictor.evidence(predictor.rows.weights), rows.classes)


def _kind_of(saved: dict[str, Any]) -> type[Scores | Losses]:
    if "loss" in saved:
        return Losses
    return Histogram if "sites" in saved else Scores


def _rare_classes(names: list[str], needed: int) -> str:
    if not names:
        return ""
    others = f" and {len(names) - NAMED_CLASSES} more" if len(names) > NAMED_CLASSES else ""
    listed = ", ".join(f"'{name}'" for name in names[:NAMED_CLASSES]) + others
    held = "it" if len(names) == 1 else "them"
    return f"too few calibration patients in class {listed} ({needed} a class are needed), so every set holds {held}"
