"""One pair of blur cuts for a federation, whose sites must sort their cases alike before they calibrate."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from coverslip.blur.groups import blur_cuts, blur_groups
from coverslip.cohort.cases import Cohort


def coarse_cuts(cases: pd.DataFrame) -> list[float]:
    """One site's, to one digit, because a quartile can be one case's score."""
    return [float(f"{cut:.1g}") for cut in blur_cuts(cases["blur"])]


def mean_cuts(by_site: Iterable[list[float]]) -> list[float]:
    return np.mean(list(by_site), axis=0).tolist()


def as_federated(cohort: Cohort, sites: list[str], cuts: list[float]) -> Cohort:
    """The cohort as the model of those sites sees it."""
    cases = cohort.cases.assign(blur_group=blur_groups(cohort.cases["blur"], cuts))
    return Cohort(cases, cohort.facts.but(federation=sites, blur_cuts=cuts))
