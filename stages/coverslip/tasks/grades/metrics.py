"""How near the likeliest grade lies to the true one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from coverslip.core.arrays import Arrays
from coverslip.tasks.classes.metrics import ClassMetrics


class GradeMetrics(ClassMetrics):
    curves = {name: name for name in ("accuracy", "qwk")}

    @property
    def named_positive(self) -> list[str]:
        return self.positive

    def terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        grades = outputs["probabilities"].argmax(axis=1)
        moments = {"squared": (grades - truth) ** 2, "squares": grades**2 + truth**2, "said": grades, "truth": truth}
        return super().terms(outputs, truth) | moments

    def formulas(self, sums: pd.DataFrame) -> dict[str, pd.Series]:
        by_chance = sums.squares - 2 * sums.truth * sums.said / sums.cases
        return {"accuracy": super().formulas(sums)["accuracy"], "qwk": 1 - sums.squared / by_chance}

    def ranked(self, outputs: Mapping[str, np.ndarray], truth: np.ndarray, weights: np.ndarray) -> Arrays:
        return super().ranked(outputs, truth, weights) if self.positive else {}
