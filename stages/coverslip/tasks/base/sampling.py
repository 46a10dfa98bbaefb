"""How a task's labels shape the split, and the draws of an epoch."""

from abc import ABC, abstractmethod

import pandas as pd

from coverslip.cohort.cases import ModelFacts
from coverslip.config.split import SplitSettings


class Sampling(ABC):
    def __init__(self, settings: SplitSettings, facts: ModelFacts) -> None:
        self.settings = settings
        self.facts = facts

    @abstractmethod
    def strata(self, cases: pd.DataFrame) -> pd.Series:
        """For each unit, the kind of label that every part should get its share of."""

    @abstractmethod
    def repeats(self, training: pd.DataFrame) -> pd.Series:
        """The expected draws of each case in an epoch. The sampler rounds fractions at random."""
