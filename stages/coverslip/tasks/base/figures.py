"""A task's own figures, and how the report shows one of its cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import pandas as pd

from coverslip.formats.images import case_image
from coverslip.reporting.figures.canvas import Drawn
from coverslip.reporting.results import ModelResults, Results


class Figures(ABC):
    """For one model."""

    size_axis: str  # the mean size of an answer, as an axis names it
    picture_key = ""  # what the colours in a case's picture mean

    def __init__(self, model: ModelResults) -> None:
        self.model = model
        self.facts = model.outputs.facts

    @classmethod
    def of_study(cls, results: Results) -> Iterator[Drawn]:
        return iter(())

    @abstractmethod
    def of_model(self) -> Iterator[Drawn]: ...

    @abstractmethod
    def errors(self) -> pd.Series:
        """How wrong each test case's answer is."""

    @abstractmethod
    def caption(self, case: pd.Series) -> str:
        """A test case's truth and answer in a few words."""

    def picture(self, row: int) -> np.ndarray:
        return case_image(self.model.outputs.cases.loc[row])

    def worst_first(self) -> pd.DataFrame:
        return self.model.test.loc[self.errors().sort_values(ascending=False, kind="stable").index]
