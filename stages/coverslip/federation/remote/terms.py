"""What the coordinator and every site must have in common before training starts."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from coverslip.checks.parameters import check_methods, check_model
from coverslip.cohort.cases import ModelFacts
from coverslip.config.conformal import ConformalSettings
from coverslip.config.federation import FederationSettings, ModelSettings
from coverslip.config.ingest import IngestSettings
from coverslip.config.split import SplitSettings
from coverslip.config.study import StudySettings
from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.core.fingerprints import LIBRARY
from coverslip.core.params import read_study
from coverslip.inference.guarantees import methods_for
from coverslip.inference.outputs import answering_for
from coverslip.networks.description import Blueprint
from coverslip.tasks import task_named

PACKAGES = ("coverslip", "flwr", "torch", "timm", "albumentations")
EACH_SITE_DESCRIBES = {
    *("leave_out_bad", "table", "label_column", "patient_column", "patient_pattern", "white_level", "lesion_values"),
    *("slide_microns_per_pixel", "trust_stated_resolution", "usual_microns_per_pixel"),
}
SHARED_GROUPS = (None, "site", "blur", "class")  # any other's names would be a site's own words
EACH_MACHINE_CHOOSES = {"device", "precision", "checkpoint_seconds"}


@dataclass(frozen=True)
class Terms:
    study: str
    model: str
    task: str
    title: str
    ingest: IngestSettings
    tiles: TileSettings | None
    split: SplitSettings
    train: ModelSettings
    federation: FederationSettings
    conformal: ConformalSettings

    @classmethod
    def read(cls, params: Path, study: str, model: str) -> Self:
        settings = StudySettings.parse(read_study(study, params), study)
        if model not in settings.models:
            raise CoverslipError(f"--model {model} is not among {study}.models ({', '.join(settings.models)})")
        train = ModelSettings.of(study, model, settings.train, settings.models)
        check_methods(study, settings)
        check_model(study, settings, model)
        if not train.federation:
            raise CoverslipError(f"{study}.models.{model} has no federation section; choose another --model")
        if "ingest.classes" in task_named(settings.task).parameters and not settings.ingest.classes:
            raise CoverslipError(f"sites must agree on the classes beforehand: list them in {study}.ingest.classes")
        answering = answering_for(ModelFacts(task=settings.task, classes=settings.ingest.classes or []))
        answering.positive(settings.conformal.positive or [])  # these two refuse an unknown class
        methods_for(settings.conformal, answering)
        sections = {name: getattr(settings, name) for name in ("task", "ingest", "tiles", "split", "conformal")}
        terms = cls(study, model, title=settings.title or study, train=train, federation=train.federation, **sections)
        terms._refuse_what_needs_pooled_data()
        return terms

    def _refuse_what_needs_pooled_data(self) -> None:
        simulated = {
            f"models.{self.model}.sites": self.train.sites,
            f"models.{self.model}.federation.divide": self.federation.divide,
            "split.folds": self.split.folds,
            "split.hold_out_sites": self.split.hold_out_sites,
        }
        for key, value in simulated.items():
            if value:
                raise CoverslipError(f"{self.study}.{key} is for a simulation; across machines, leave it empty")
        for name, method in self.conformal.chosen.items():
            where = f"{self.study}.conformal.run: across machines, {name}"
            if method.score == "risk" and method.group != "site":  # a smaller group's sums could be one patient's
                raise CoverslipError(f"{where} must be a risk method by site")
            if method.group not in SHARED_GROUPS:
                raise CoverslipError(f"{where} can be grouped only by site, blur or class")

    @cached_property
    def blueprint(self) -> Blueprint:
        """Each party looks the backbone up for itself, so that none builds what another describes."""
        from coverslip.networks.backbones import look_up  # torch takes seconds, so mistakes come first

        return look_up(self.train)

    def listed(self) -> dict[str, Any]:
        """Every term by name, as JSON."""
        code = self.train.network.code
        nested = {
            "version": {package: version(package).partition("+")[0] for package in PACKAGES},
            "code": {"coverslip": _library_hash(), "network": code and sha256(code)},
            "task": self.task,
            "tiles": self.tiles and self.tiles.model_dump(mode="json", exclude=EACH_SITE_DESCRIBES),
            "ingest": self.ingest.model_dump(mode="json", exclude=EACH_SITE_DESCRIBES),
            "split": self.split.model_dump(mode="json"),
            "train": self.train.model_dump(mode="json", exclude=EACH_MACHINE_CHOOSES),
            "backbone": self.blueprint.model_dump(mode="json"),
            "conformal": self.conformal.model_dump(mode="json"),
        }
        return flat(nested)


def differing(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    return sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))


def differences(ours: dict[str, Any], theirs: dict[str, Any], here: str, there: str) -> list[str]:
    return [f"  {key}: {ours.get(key)!r} {here}, {theirs.get(key)!r} {there}" for key in differing(ours, theirs)]


def flat(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for key, value in nested.items():
        leaves |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return leaves


def _library_hash() -> str:
    """The wheel's copy of the project template is no part of the library, and a checkout lacks it."""
    files = [file for file in LIBRARY.rglob("*.py") if not file.is_relative_to(LIBRARY / "template")]
    return hashlib.sha256("".join(sorted(map(sha256, files))).encode()).hexdigest()[:16]
