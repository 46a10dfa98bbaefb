"""Disease is every grade from some grade up."""

import numpy as np

from coverslip.core.arrays import Arrays
from coverslip.core.errors import CoverslipError
from coverslip.tasks.classes.answers import ClassAnswering
from coverslip.tasks.grades.metrics import rounded_mean


class GradeAnswering(ClassAnswering):
    inputs = ("probabilities", "single")
    noun = "grade"

    def completed(self, outputs: Arrays, shape: tuple[int, ...], truth: np.ndarray | None = None) -> Arrays:
        if self.facts.single_grade == "likeliest":
            return outputs
        return outputs | {"single": np.asarray(rounded_mean(outputs["probabilities"]))}

    def positive(self, stated: list[str]) -> list[str]:
        if not (listed := super().positive(stated)):
            return []
        upwards = self.facts.classes[self.facts.classes.index(listed[0]) :]
        if listed not in (upwards, upwards[:1]):
            raise CoverslipError(f"conformal.positive: give the lowest positive grade, or all of {', '.join(upwards)}")
        return super().positive(upwards)
