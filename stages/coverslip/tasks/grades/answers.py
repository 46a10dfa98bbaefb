"""Disease is every grade from some grade up."""

from coverslip.core.errors import CoverslipError
from coverslip.tasks.classes.answers import ClassAnswering


class GradeAnswering(ClassAnswering):
    noun = "grade"

    def positive(self, stated: list[str]) -> list[str]:
        if not (listed := super().positive(stated)):
            return []
        upwards = self.facts.classes[self.facts.classes.index(listed[0]) :]
        if listed not in (upwards, upwards[:1]):
            raise CoverslipError(f"conformal.positive: give the lowest positive grade, or all of {', '.join(upwards)}")
        return super().positive(upwards)
