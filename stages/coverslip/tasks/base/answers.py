"""From a network's outputs to answers, the same for the pipeline's test cases and for new ones."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from coverslip.cohort.cases import ModelFacts
from coverslip.conformal import Answers, Rows
from coverslip.core.arrays import Arrays

BY_FOLD = "by_fold."  # before the name of an output [K, ...] that holds each network's own


class Answering(ABC):
    """Columns hold one value for each row."""

    inputs: tuple[str, ...]  # the outputs that conformal methods work from
    promised_to = "{}"  # whom the guarantee is about, around a word such as "patients"
    has_pictures = False  # whether `pictures` gives any

    def __init__(self, facts: ModelFacts) -> None:
        self.facts = facts

    def truth(self, case: Any, shape: tuple[int, ...]) -> np.ndarray | None:
        """Whatever of a case's truth lies in files, and not in its row of the table."""
        return None

    def completed(self, outputs: Arrays, shape: tuple[int, ...], truth: np.ndarray | None = None) -> Arrays:
        """One case's outputs, with what follows from them at the image's own size."""
        return outputs

    def of_one_network(self, outputs: Arrays) -> Arrays:
        """What cross-conformal prediction needs from each fold's network for a case."""
        return {name: outputs[name] for name in self.inputs if name in outputs}

    def labels(self, cases: pd.DataFrame) -> pd.Series:
        return cases["label"]

    def promised(self, cases: pd.DataFrame) -> pd.DataFrame:
        """The cases that the guarantee is about."""
        return cases

    def is_positive(self, cases: pd.DataFrame, positive: Sequence[str]) -> pd.Series:
        """Which cases have the disease that rule_out must not clear."""
        return self.labels(cases).isin([self.facts.classes.index(name) for name in positive])

    def positive(self, stated: list[str]) -> list[str]:
        """The classes that `conformal.positive` stands for, as the cohort spells them."""
        return []

    def rows(self, outputs: Mapping[str, np.ndarray], **known: Any) -> Rows:
        """Outputs [n, ...] by name, with what is `known` of their cases."""
        fields: dict[str, Any] = {name: outputs[name] for name in self.inputs if name in outputs}
        if self.facts.folds and "folds" not in known and (own := _by_fold(outputs)):
            fields["by_fold"] = tuple(self.rows(fold) for fold in own)
        return Rows(**fields, classes=tuple(self.facts.classes), limits=self.facts.range or (-np.inf, np.inf), **known)

    @abstractmethod
    def truth_columns(self, rows: Rows) -> Arrays: ...

    @abstractmethod
    def network_columns(self, rows: Rows) -> Arrays:
        """What the network itself says."""

    @abstractmethod
    def answer_columns(self, rows: Rows, answers: Answers) -> Arrays:
        """The answer that carries the guarantee."""

    @abstractmethod
    def vague(self, rows: Rows, answers: Answers) -> np.ndarray:
        """For each answer, why it is too vague to act on, or ""."""

    def plain_columns(self, rows: Rows, cleared: np.ndarray) -> Arrays:
        """The answer without a guarantee, given which cases rule_out has cleared."""
        return self.network_columns(rows)

    def pictures(self, rgb: np.ndarray, outputs: Arrays, answers: Answers, cleared: bool) -> Arrays:
        """By name, the images that go with one case's answer."""
        return {}

    def guarantee_columns(self, rows: Rows, answers: Answers) -> Arrays:
        return self.answer_columns(rows, answers) if answers.cleared is None else {"cleared": answers.cleared}

    def review(self, rows: Rows, answers: Answers, unfamiliar: np.ndarray) -> np.ndarray:
        """Why a person should look at each case, or ""."""
        vague = self.vague(rows, answers) if answers.cleared is None else np.where(answers.cleared, "", "not cleared")
        strange = np.where(unfamiliar, "unlike the training data, so the guarantee may not cover it", "")
        doubts = np.where(answers.reasons != "", answers.reasons, vague)
        return np.array(["; ".join(filter(None, reasons)) for reasons in zip(strange, doubts, strict=True)])


def _by_fold(outputs: Mapping[str, np.ndarray]) -> list[Arrays]:
    own = {
        name.removeprefix(BY_FOLD): values.swapaxes(0, 1)
        for name, values in outputs.items()
        if name.startswith(BY_FOLD)
    }
    return [dict(zip(own, fold, strict=True)) for fold in zip(*own.values(), strict=True)]
