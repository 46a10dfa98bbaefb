"""The likeliest class, and a set that holds the true one."""

import numpy as np

from coverslip.conformal import Answers, Rows
from coverslip.core.arrays import Arrays
from coverslip.formats.names import LABEL_SEPARATOR, among_classes
from coverslip.tasks.base.answers import Answering


class ClassAnswering(Answering):
    inputs: tuple[str, ...] = ("probabilities",)
    noun = "class"

    def positive(self, stated: list[str]) -> list[str]:
        return among_classes(stated, self.facts.classes, "conformal.positive")

    def truth_columns(self, rows: Rows) -> Arrays:
        return {"label": np.array(rows.classes)[rows.labels]}

    def network_columns(self, rows: Rows) -> Arrays:
        single = np.array(rows.classes)[rows.single_labels]
        by_class = zip(rows.classes, rows.probabilities.T, strict=True)
        return {"prediction": single} | {f"prob_{name}": values for name, values in by_class}

    def answer_columns(self, rows: Rows, answers: Answers) -> Arrays:
        classes = np.array(rows.classes)
        return {"set": np.array([LABEL_SEPARATOR.join(classes[members]) for members in answers.sets])}

    def vague(self, rows: Rows, answers: Answers) -> np.ndarray:
        return np.where(answers.sizes(rows) > 1, f"more than one {self.noun} is possible", "")
