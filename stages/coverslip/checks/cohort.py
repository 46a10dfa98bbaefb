"""Check the parameters against the split cohort, and say which guarantees it is too small for."""

from collections.abc import Iterator

import pandas as pd

from coverslip.cohort.cases import Cohort, calibrating, seen_in_training
from coverslip.config.conformal import ConformalSettings
from coverslip.config.federation import ModelSettings
from coverslip.conformal import Method, patients_needed
from coverslip.conformal.across_sites import BY_SITE
from coverslip.conformal.rows import BY_CLASS
from coverslip.conformal.threshold import ALMOST
from coverslip.core.errors import CoverslipError
from coverslip.federation.division import client_names
from coverslip.inference.guarantees import groups_of, methods_for
from coverslip.inference.outputs import answering_for, group_column

MOST_NAMED = 6


def check_models(study: str, cohort: Cohort, models: dict[str, ModelSettings], conformal: ConformalSettings) -> None:
    for name, settings in models.items():
        try:
            _check_input(cohort, settings)
            if settings.privacy and cohort.facts.classes_found:
                _require_public_classes(cohort)
            cases = seen_in_training(cohort.cases, settings.sites)
            if settings.federation:
                client_names(cases, settings.federation.divide)
            needs_quantiles = all(method.score.startswith("cqr") for method in conformal.chosen.values())
            if needs_quantiles and settings.network.outputs == "point":
                raise CoverslipError("it gives no quantiles, which every method in conformal.run needs")
        except CoverslipError as error:
            raise CoverslipError(f"{study}.models.{name}: {error}") from None


def _check_input(cohort: Cohort, settings: ModelSettings) -> None:
    if cohort.facts.features and not settings.network.on_features:
        raise CoverslipError(
            "the cohort holds files of features, and this model takes images. Run one whose network.name is attention"
        )


def _require_public_classes(cohort: Cohort) -> None:
    """A model folder lists its classes, and one that only training patients have would give them away."""
    labels = cohort.cases["label"]
    if only_in_training := set(labels) - set(labels[cohort.cases["part"] != "train"]):
        name = cohort.facts.classes[int(min(only_in_training))]
        raise CoverslipError(f"only training patients have the label {name!r}; for privacy, list ingest.classes")


def check_guarantees(study: str, cohort: Cohort, settings: ConformalSettings) -> Iterator[str]:
    """A note for each method that will give some cases the full answer, or can do no good."""
    answering = answering_for(cohort.facts)
    answering.positive(settings.positive or [])
    cases = calibrating(cohort.cases, cohort.facts)
    if settings.delta and cases["unit"].duplicated().any():
        raise CoverslipError(f"{study}.conformal.delta holds only with one image a patient, and some here have several")
    for name, method in methods_for(settings, answering).items():
        if missing := [group for group in groups_of([method]) if group_column(group) not in cases]:
            raise CoverslipError(
                f"{study}.conformal.run: {name} is grouped by {missing[0]}, which is no column of the cohort"
            )
        promised = (
            cases[answering.is_positive(cases, method.positive)] if method.rules_out else answering.promised(cases)
        )
        if method.rules_out and answering.is_positive(cohort.cases, method.positive).all():
            yield f"every case is positive, so {name} can only clear some wrongly. Take it out of conformal.run."
        alpha = settings.rule_out_alpha if method.rules_out else settings.alpha
        needed = patients_needed(alpha, settings.delta, _sharing_sites(method, cases, promised, cohort))
        weights = _weights_by_group(promised, method, cohort)
        if len(short := weights[weights < needed * ALMOST]) and not method.takes_a_shortcut:
            yield _too_few(name, method, short, needed, cohort.facts.counted)


def check_federation(study: str, cohort: Cohort, sites: list[str], settings: ConformalSettings) -> list[str]:
    """The further notes for a model that those sites calibrate together."""
    members = sorted(set(seen_in_training(cohort.cases, sites)["site"]))
    federated = Cohort(cohort.cases, cohort.facts.but(federation=members))
    if calibrating(federated.cases, federated.facts).empty:
        raise CoverslipError(f"{study}: the federation of {', '.join(members)} has no calibration cases")
    central = set(check_guarantees(study, cohort, settings))
    return [note for note in check_guarantees(study, federated, settings) if note not in central]


def _sharing_sites(method: Method, cases: pd.DataFrame, promised: pd.DataFrame, cohort: Cohort) -> int:
    """How many sites share each of the method's thresholds."""
    if method.pooled_cut:
        return max(promised[group_column(str(method.group))].nunique(), 1)
    on_grid = cohort.facts.federation and method.score != "risk"
    return cases["site"].nunique() if on_grid and method.group != BY_SITE else 1


def _weights_by_group(promised: pd.DataFrame, method: Method, cohort: Cohort) -> pd.Series:
    """Each patient has weight 1 over all their cases."""
    weights = 1 / promised.groupby("unit")["unit"].transform("size")
    if not method.promises_each_group:
        return pd.Series({"": weights.sum()})
    if method.group == BY_CLASS:
        classes = cohort.facts.classes
        return weights.groupby(promised["label"]).sum().reindex(range(len(classes)), fill_value=0).set_axis(classes)
    column = group_column(str(method.group))
    return weights.groupby(promised[column]).sum().reindex(cohort.cases[column].unique(), fill_value=0)


def _too_few(name: str, method: Method, short: pd.Series, needed: int, counted: str) -> str:
    counts = [
        f"{method.group_name(str(group)) or 'it'} has {weight:.3g}" for group, weight in short[:MOST_NAMED].items()
    ]
    more = f", and {len(short) - MOST_NAMED} more have too few" if len(short) > MOST_NAMED else ""
    kind = "positive " if method.rules_out else ""
    lack = f"{name} needs {needed} {kind}calibration {counted}, but {', '.join(counts)}{more}"
    return f"{lack}. It will rule nothing out there."
