"""A whole cohort's features, for the models that take them."""

from coverslip.cohort.cases import Cohort
from coverslip.config.training import TrainSettings


def needs_embedding(cohort: Cohort, settings: TrainSettings) -> bool:
    return settings.network.on_features and not cohort.facts.features


def with_features(cohort: Cohort, settings: TrainSettings) -> Cohort:
    """The cohort as that model reads it. Features that the project's store has lost are made again."""
    if not needs_embedding(cohort, settings):
        return cohort
    from coverslip.encoders.store import embedded_in_project  # no other model may depend on it

    return embedded_in_project(cohort, settings)
