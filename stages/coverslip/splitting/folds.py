"""Cross-validation: a cohort for each fold, in which that fold calibrates and the others train and validate."""

import numpy as np
import pandas as pd

from coverslip.blur.groups import blur_groups
from coverslip.cohort.cases import Cohort
from coverslip.config.split import SplitSettings
from coverslip.core.errors import CoverslipError
from coverslip.splitting.parts import by_source, shuffled_units, with_training_choices
from coverslip.tasks import part_class
from coverslip.tasks.base.sampling import Sampling


def with_folds(cohort: Cohort, settings: SplitSettings) -> Cohort:
    """Adds the column `fold`, counted from 0, to every case that calibrates. A test case has -1."""
    assert settings.folds
    sampling = part_class(cohort.facts.task, Sampling)(settings, cohort.facts)
    folds = pd.Series(-1.0, cohort.cases.index)
    spare = 0
    for source, cases in by_source(cohort.cases[cohort.cases["part"] != "test"]):
        units = shuffled_units(cases, source, sampling, draw="folds")
        # Any stretch of that order is stratified. Sites take turns in which folds get their spare patients.
        stretches = np.array_split(np.arange(len(units)), settings.folds)
        numbers = np.repeat(np.arange(settings.folds), list(map(len, stretches)))
        folds[cases.index] = cases["unit"].map(pd.Series((numbers + spare) % settings.folds, units))
        spare += len(units)
    if spare < max(settings.folds, 4):
        raise CoverslipError(f"{spare} {cohort.facts.counted} are too few for split.folds of {settings.folds}")
    return Cohort(cohort.cases.assign(fold=folds), cohort.facts)


def fold_cohort(cohort: Cohort, fold: int, settings: SplitSettings) -> Cohort:
    """Its validation part, blur cuts and oversampling are chosen without a look at the fold that it scores."""
    sampling = part_class(cohort.facts.task, Sampling)(settings, cohort.facts)
    cases = cohort.cases.copy()
    for source, others in by_source(cases[~cases["fold"].isin([-1, fold])]):
        units = shuffled_units(others, source, sampling, draw=f"fold {fold}")
        validating = units[: min(max(1, round(settings.validation * len(units))), len(units) - 1)]
        cases.loc[others.index, "part"] = np.where(others["unit"].isin(validating), "validation", "train")
    return with_training_choices(Cohort(cases, cohort.facts), sampling)


def with_blur_groups(cohort: Cohort, folds: list[Cohort]) -> Cohort:
    """A fold's cases are grouped by its own cuts, and any other case by the folds' mean cuts."""
    cuts = np.mean([fold.facts.blur_cuts for fold in folds], axis=0).tolist()
    cases = cohort.cases.assign(blur_group=blur_groups(cohort.cases["blur"], cuts))
    for index, fold in enumerate(folds):
        cases["blur_group"] = cases["blur_group"].mask(cases["fold"] == index, fold.cases["blur_group"])
    return Cohort(cases, cohort.facts.but(blur_cuts=cuts))
