"""A prediction, and an interval that holds the true score."""

import numpy as np

from coverslip.conformal import Answers, Rows
from coverslip.core.arrays import Arrays
from coverslip.tasks.base.answers import Answering

WIDE = 0.5  # of the range


class ScoreAnswering(Answering):
    inputs = ("prediction", "quantile_low", "quantile_high")

    def truth_columns(self, rows: Rows) -> Arrays:
        return {"label": rows.labels}

    def network_columns(self, rows: Rows) -> Arrays:
        return {"prediction": rows.point}

    def answer_columns(self, rows: Rows, answers: Answers) -> Arrays:
        return {"lower": answers.lower, "upper": answers.upper}

    def vague(self, rows: Rows, answers: Answers) -> np.ndarray:
        low, high = rows.limits
        return np.where(answers.sizes(rows) > WIDE * (high - low), "the interval spans more than half of the range", "")
