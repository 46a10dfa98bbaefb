"""What each site says of its cohort, and the one description of the model that follows."""

from itertools import combinations
from statistics import median_low
from typing import Any

from coverslip.blur.across_sites import mean_cuts
from coverslip.cohort.cases import ModelFacts
from coverslip.cohort.features import FeatureKind
from coverslip.config.training import TrainSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.settings import merged
from coverslip.encoders.encoder import Encoder
from coverslip.federation.remote.terms import differences, flat

MAY_DIFFER = {
    *("white_level", "lesion_values", "synthetic", "unit", "by_patient", "calibrates_on", "blur_cuts"),
    *("features", "single_grade"),  # files need not name their encoder, and the single grade is chosen later
}
USUAL_RESOLUTION = "usual_microns_per_pixel"


def pooled(by_site: dict[str, ModelFacts]) -> ModelFacts:
    """Where the sites may differ, the model is described by whichever promises least."""
    _require_one_input(by_site)
    sites = list(by_site.values())
    facts = sites[0].but(
        white_level=_if_unanimous([site.white_level for site in sites if site.white_level]),  # or `predict` asks
        lesion_values=_if_unanimous([site.lesion_values for site in sites]),
        synthetic=any(site.synthetic for site in sites),
        unit="; ".join(sorted({site.unit for site in sites})),
        by_patient=all(site.by_patient for site in sites),
        calibrates_on="validation" if any(site.calibrates_on == "validation" for site in sites) else "calibration",
        features=_one_kind({name: site.features for name, site in by_site.items() if site.features}),
        blur_cuts=mean_cuts(site.blur_cuts for site in sites),
    )
    usual = [site.tiles.usual_microns_per_pixel for site in sites if site.tiles and site.tiles.usual_microns_per_pixel]
    return _with_tiles(facts, **{USUAL_RESOLUTION: median_low(usual) if usual else None})


def adopted(own: ModelFacts, pooled: ModelFacts) -> ModelFacts:
    """A site takes from the coordinator only what sites may differ in."""
    facts = own.but(**pooled.model_dump(include=MAY_DIFFER))
    return _with_tiles(facts, **{USUAL_RESOLUTION: pooled.tiles and pooled.tiles.usual_microns_per_pixel})


def require_own_encoder(facts: ModelFacts, settings: TrainSettings) -> None:
    """The coordinator runs the encoder on the probe, and runs none that only a site names."""
    if not (facts.encoder and facts.features):
        return
    if facts.encoder != settings.encoder or facts.features.sha256 != Encoder(settings.encoder).sha256:
        raise CoverslipError(f"the sites have {facts.features}, and the coordinator's encoder is another")


def _one_kind(by_site: dict[str, FeatureKind]) -> FeatureKind | None:
    """The fullest description of the features."""
    for (first, one), (second, other) in combinations(by_site.items(), 2):
        if one.contradicts(other):
            raise CoverslipError(
                f"the sites need one kind of features, but {first} has {one}, and {second} has {other}"
            )
    return max(by_site.values(), key=lambda kind: bool(kind.encoder), default=None)


def _with_tiles(facts: ModelFacts, **changes: Any) -> ModelFacts:
    """Without the resolution that stood in for one site's slides."""
    as_stated = {"slide_microns_per_pixel": None, "trust_stated_resolution": True}
    return facts.but(tiles=facts.tiles and merged(facts.tiles.model_dump(), as_stated | changes))


def _require_one_input(by_site: dict[str, ModelFacts]) -> None:
    (first, expected), *others = (
        (name, flat(_with_tiles(facts, **{USUAL_RESOLUTION: None}).model_dump(mode="json", exclude=MAY_DIFFER)))
        for name, facts in by_site.items()
    )
    for name, found in others:
        if lines := differences(expected, found, f"at {first}", f"at {name}"):
            raise CoverslipError("\n".join(["the sites' cases are not of one kind:", *lines]))


def _if_unanimous(values: list[Any]) -> Any:
    return values[0] if values and all(value == values[0] for value in values) else None
