"""How well classes are told apart. The answer is the likeliest class."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from coverslip.core.arrays import Arrays
from coverslip.tasks.base.metrics import Metrics


class ClassMetrics(Metrics):
    curves = {name: name for name in ("accuracy", "balanced_accuracy", "brier")}

    def terms(self, outputs: Arrays, truth: np.ndarray) -> Arrays:
        probabilities = outputs["probabilities"].astype(float)
        indices = np.arange(len(self.classes))
        true = truth[:, None] == indices
        said = single_answer(outputs)[:, None] == indices
        terms = {"cases": np.ones(len(truth)), "right": (true & said).any(axis=1)}
        terms["squared_probability"] = ((probabilities - true) ** 2).sum(axis=1)
        for index in range(len(self.classes)):
            terms |= {f"true_{index}": true[:, index], f"found_{index}": true[:, index] & said[:, index]}
        for index, positive in enumerate(self.contrasts):
            diseased = true[:, positive].any(axis=1)
            called = said[:, positive].any(axis=1)
            terms |= {f"positive_{index}": diseased, f"true_positive_{index}": diseased & called}
            terms |= {f"negative_{index}": ~diseased, f"true_negative_{index}": ~diseased & ~called}
        return terms

    def formulas(self, sums: pd.DataFrame) -> dict[str, pd.Series]:
        def mean_share(of: str) -> pd.Series:
            right, cases = (_numbered(sums, name, len(self.contrasts)) for name in (f"true_{of}", of))
            return (right / cases).mean(axis=1)

        return {
            "balanced_accuracy": self.recalls(sums).mean(axis=1),
            "sensitivity": mean_share("positive"),
            "specificity": mean_share("negative"),
            "accuracy": sums.right / sums.cases,
            "brier": sums.squared_probability / sums.cases / (2 if len(self.classes) == 2 else 1),
        }

    def shares(self) -> dict[str, list[str]]:
        positive, negative = (
            [f"{name}_{index}" for index in range(len(self.contrasts))] for name in ("positive", "negative")
        )
        by_class = {f"recall of {name}": [f"true_{index}"] for index, name in enumerate(self.classes)}
        overall = {"auc": positive + negative, "sensitivity": positive, "specificity": negative, "accuracy": ["cases"]}
        return overall | by_class | {"balanced_accuracy": [term for (term,) in by_class.values()]}

    def recalls(self, sums: pd.DataFrame) -> pd.DataFrame:
        """A column for each class."""
        found, true = (_numbered(sums, name, len(self.classes)) for name in ("found", "true"))
        return (found / true).set_axis(self.classes, axis=1)

    def ranked(self, outputs: Mapping[str, np.ndarray], truth: np.ndarray, weights: np.ndarray) -> Arrays:
        scores = (outputs["probabilities"][:, positive].sum(axis=1) for positive in self.contrasts)
        areas = [
            auc(score, np.isin(truth, positive), weights)
            for score, positive in zip(scores, self.contrasts, strict=True)
        ]
        return {"auc": pd.DataFrame(areas).mean().to_numpy()}

    @property
    def named_positive(self) -> list[str]:
        return self.positive or (self.classes[1:] if len(self.classes) == 2 else [])

    @property
    def contrasts(self) -> list[list[int]]:
        """The classes that count as positive: those stated, or the second of two, or else each in turn."""
        if self.named_positive:
            return [[self.classes.index(name) for name in self.named_positive]]
        return [[index] for index in range(len(self.classes))]


def single_answer(outputs: Arrays) -> np.ndarray:
    return outputs["single"] if "single" in outputs else outputs["probabilities"].argmax(axis=1)


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a positive case outscores a negative one, ties counting half, for each row of weights."""
    order = np.argsort(scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    positives, negatives = (
        np.add.reduceat((weights * side)[:, order], starts, axis=1) for side in (positive, ~positive)
    )
    outscored = negatives.cumsum(axis=1) - negatives / 2
    with np.errstate(invalid="ignore"):
        return (positives * outscored).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1))


def _numbered(sums: pd.DataFrame, name: str, count: int) -> pd.DataFrame:
    return sums[[f"{name}_{index}" for index in range(count)]].set_axis(range(count), axis=1)
