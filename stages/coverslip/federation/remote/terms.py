"""What the coordinator and every site must have in common before training starts."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from coverslip.checks.parameters import check_model
from coverslip.config.conformal import ConformalSettings
from coverslip.config.federation import FederationSettings, ModelSettings
from coverslip.config.ingest import IngestSettings
from coverslip.config.split import SplitSettings
from coverslip.config.study import StudySettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.core.fingerprints import LIBRARY
from coverslip.core.params import read_study
from coverslip.networks.description import Blueprint

STUDY = "segmentation"
PACKAGES = ("coverslip", "flwr", "torch", "timm", "albumentations")
EACH_SITE_DESCRIBES = {"leave_out_bad", "patient_column", "patient_pattern", "table", "white_level", "lesion_values"}
EACH_MACHINE_CHOOSES = {"device", "precision", "checkpoint_seconds"}


@dataclass(frozen=True)
class Terms:
    model: str
    task: str
    title: str
    ingest: IngestSettings
    split: SplitSettings
    train: ModelSettings
    federation: FederationSettings
    conformal: ConformalSettings

    @classmethod
    def read(cls, params: Path, model: str) -> Self:
        study = StudySettings.parse(read_study(STUDY, params), STUDY)
        if model not in study.models:
            raise CoverslipError(f"--model {model} is not among {STUDY}.models ({', '.join(study.models)})")
        train = ModelSettings.of(STUDY, model, study.train, study.models)
        check_model(STUDY, study, model)
        if not train.federation:
            raise CoverslipError(f"{STUDY}.models.{model} has no federation section; choose another --model")
        terms = cls(
            model, study.task, study.title or STUDY, study.ingest, study.split, train, train.federation, study.conformal
        )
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
                raise CoverslipError(f"{STUDY}.{key} is for a simulation; across machines, leave it empty")
        for name, method in self.conformal.chosen.items():
            if (method.score, method.group) != ("risk", "site"):  # a smaller group's sums could be one patient's
                raise CoverslipError(f"{STUDY}.conformal.run: across machines, {name} must be a risk method by site")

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
            "ingest": self.ingest.model_dump(mode="json", exclude=EACH_SITE_DESCRIBES),
            "split": self.split.model_dump(mode="json"),
            "train": self.train.model_dump(mode="json", exclude=EACH_MACHINE_CHOOSES),
            "backbone": self.blueprint.model_dump(mode="json"),
            "conformal": self.conformal.model_dump(mode="json"),
        }
        return _flat(nested)


def differing(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    return sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))


def _flat(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _library_hash() -> str:
    """The wheel's copy of the project template is no part of the library, and a checkout lacks it."""
    files = [file for file in LIBRARY.rglob("*.py") if not file.is_relative_to(LIBRARY / "template")]
    return hashlib.sha256("".join(sorted(map(sha256, files))).encode()).hexdigest()[:16]
