"""How near the single grade lies to the true one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from coverslip.core.arrays import Arrays
from coverslip.tasks.classes.metrics import ClassMetrics, single_answer

OF_MEAN = "mean."


class GradeMetrics(ClassMetrics):
    curves = {name: name for name in ("accuracy", "qwk", "qwk_of_mean")}

    @property
    def named_positive(self) -> list[str]:
        return self.positive

    def terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        return super().terms(outputs, truth) | _moments(single_answer(outputs), truth)

    def formulas(self, sums: pd.DataFrame) -> dict[str, pd.Series]:
        return {"accuracy": super().formulas(sums)["accuracy"], "qwk": _qwk(sums)}

    def curve_terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        of_mean = _moments(rounded_mean(outputs["probabilities"]), truth)
        return self.terms(outputs, truth) | {OF_MEAN + name: values for name, values in of_mean.items()}

    def of_curves(self, sums: Mapping[str, float]) -> dict[str, float]:
        of_mean = {name.removeprefix(OF_MEAN): value for name, value in sums.items() if name.startswith(OF_MEAN)}
        return self.of(sums) | {"qwk_of_mean": self.of({**sums, **of_mean})["qwk"]}

    def ranked(self, outputs: Mapping[str, np.ndarray], truth: np.ndarray, weights: np.ndarray) -> Arrays:
        return super().ranked(outputs, truth, weights) if self.positive else {}


def rounded_mean(probabilities: np.ndarray) -> np.ndarray:
    """The grade with the least expected squared error, which is what QWK counts."""
    return np.rint(probabilities @ np.arange(probabilities.shape[-1])).astype(np.intp)


def _moments(grades: np.ndarray, truth: np.ndarray) -> Arrays:
    return {"squared": (grades - truth) ** 2, "squares": grades**2 + truth**2, "said": grades, "truth": truth}


def _qwk(sums: pd.DataFrame) -> pd.Series:
    by_chance = sums.squares - 2 * sums.truth * sums.said / sums.cases
    return 1 - sums.squared / by_chance
