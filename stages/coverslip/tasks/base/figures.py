"""A task's own figures, and how the report shows one of its cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.formats.features import is_feature_file
from coverslip.formats.images import case_image
from coverslip.reporting.figures.canvas import Drawn
from coverslip.reporting.results import ModelResults, Results


class Figures(ABC):
    """For one model."""

    size_axis: str  # the mean size of an answer, as an axis names it
    miss: str  # what happened to a case that is `missed`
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
    def severity(self) -> list[pd.Series]:
        """How bad each test case's answer is. Higher is worse, and each series settles the ties of those before it."""

    @abstractmethod
    def describe(self, case: pd.Series) -> dict[str, str]:
        """A test case's truth and answer, as a few labelled lines."""

    def picture(self, row: int) -> np.ndarray | None:
        """None for a case that has no pixels to show, as in a clone without the raw data."""
        case = self.model.outputs.cases.loc[row]
        has_pixels = Path(case["image"]).is_file() and not is_feature_file(case["image"])
        return case_image(case) if has_pixels else None

    @property
    def method(self) -> str:
        """The one whose answers are shown."""
        return next(iter(self.model.answering_methods), self.model.default_method)

    def missed(self) -> pd.Series:
        """Which test cases got an answer that left out the truth."""
        return self.model.test[f"{self.method}.covered"] < 0.5

    def worst_first(self) -> pd.DataFrame:
        """A wide answer that holds the truth misleads nobody, so the misses lead."""
        keys = pd.concat([self.missed(), *self.severity()], axis=1, ignore_index=True)
        return self.model.test.loc[keys.sort_values(list(keys), ascending=False, kind="stable").index]
