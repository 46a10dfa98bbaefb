"""A network's saved outputs, as calibration and evaluation read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from coverslip.cohort.cases import Cohort, Facts, ModelFacts, calibrating
from coverslip.conformal import Rows
from coverslip.core.arrays import Arrays
from coverslip.core.paths import OUTPUTS
from coverslip.tasks import part_class
from coverslip.tasks.base.answers import BY_FOLD, Answering


def answering_for(facts: ModelFacts) -> Answering:
    return part_class(facts.task, Answering)(facts)


def group_column(group: str) -> str:
    """The column of the table of cases that a method's group stands for."""
    return "blur_group" if group == "blur" else group


@dataclass(frozen=True)
class Outputs:
    cases: pd.DataFrame
    facts: Facts
    arrays: Arrays  # a row a case, read from disk on demand
    folder: Path | None = None  # that it was loaded from

    @classmethod
    def load(cls, folder: Path) -> Self:
        cohort = Cohort.load(folder)
        records = np.load(folder / OUTPUTS, mmap_mode="r")
        return cls(cohort.cases, cohort.facts, {name: records[name] for name in records.dtype.names}, folder)

    @cached_property
    def answering(self) -> Answering:
        return answering_for(self.facts)

    def part(self, name: str) -> pd.DataFrame:
        """The part's cases, indexed by their rows in `arrays`. With folds, out-of-fold cases fill in for a part."""
        if self.facts.folds and (name == "validation" or self.facts.out_of_fold):
            name = "calibration"
        if name != "calibration":
            return self.cases[self.cases["part"] == name]
        return calibrating(self.cases, self.facts)

    def of(self, cases: pd.DataFrame) -> Arrays:
        """The outputs that answers are made from, for those cases."""
        wanted = [name for name in self.arrays if name.removeprefix(BY_FOLD) in self.answering.inputs]
        return {name: self.arrays[name][cases.index] for name in wanted}

    def rows(self, part: str, groups: Iterable[str] = ()) -> Rows:
        """The part for conformal prediction, grouped by site, by blur and by `groups`."""
        cases = self.part(part)
        out_of_fold = self.facts.folds and (cases["part"] == "calibration").all()
        return self.answering.rows(
            self.of(cases),
            labels=self.answering.labels(cases),
            patients=cases["unit"],
            groups={name: cases[group_column(name)] for name in ("site", *groups, "blur")},
            **({"folds": cases["fold"]} if out_of_fold else {}),
        )
