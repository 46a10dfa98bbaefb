"""What a model's folder takes from its cohort, besides weights. A private model takes none of it from training."""

import pandas as pd

from coverslip.blur.groups import blur_cuts, blur_groups
from coverslip.cohort.cases import Cohort
from coverslip.config.training import TrainSettings


def familiar_cases(cohort: Cohort, settings: TrainSettings) -> pd.DataFrame:
    """The cases against which a new one is called unfamiliar."""
    return cohort.part("validation" if settings.privacy else "train")


def as_shipped(cohort: Cohort, settings: TrainSettings) -> Cohort:
    """A quartile of blur, or a median resolution, can be one training case's own value."""
    if not settings.privacy:
        return cohort
    cuts = blur_cuts(familiar_cases(cohort, settings)["blur"])
    tiles = cohort.facts.tiles and cohort.facts.tiles.model_copy(update={"usual_microns_per_pixel": None})
    cases = cohort.cases.assign(blur_group=blur_groups(cohort.cases["blur"], cuts))
    return Cohort(cases, cohort.facts.but(blur_cuts=cuts, tiles=tiles))
