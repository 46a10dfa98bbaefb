"""A grade is the more wrong the further it lies from the true one."""

import pandas as pd

from coverslip.tasks.classes.figures import ClassFigures


class GradeFigures(ClassFigures):
    noun = "grade"

    @property
    def contrasts(self) -> dict[str, list[str]]:
        return super().contrasts if self.model.details["positive"] else {}

    def errors(self) -> list[pd.Series]:
        test = self.model.test
        place = self.facts.classes.index
        return [(test["prediction"].map(place) - test["label"].map(place)).abs(), *super().errors()]
