"""Check a study's parameters before any work is done, or any earlier result removed."""

from pathlib import Path
from typing import Any

from pydantic import Field

from coverslip.cohort.settings import IngestSettings
from coverslip.cohort.split_settings import SplitSettings
from coverslip.conformal.methods import INTERVAL_SCORES, SET_SCORES
from coverslip.core.errors import CoverslipError
from coverslip.core.settings import Name, Settings
from coverslip.core.stage import GENERATED, Stage, Study
from coverslip.federation.settings import ModelSettings
from coverslip.inference.settings import ConformalSettings
from coverslip.learning.settings import LOSSES, PUBLISHED_UNET
from coverslip.phantoms.settings import PhantomSettings
from coverslip.slides.settings import TileSettings

SCORES = {"grading": SET_SCORES, "cellularity": INTERVAL_SCORES, "segmentation": ("risk",)}
REBUILT_BY_DVC = (GENERATED, Path("models"), Path("reports"))


class StudySettings(Settings):
    data: str = Field(min_length=1)
    phantoms: PhantomSettings
    ingest: IngestSettings
    split: SplitSettings
    train: dict[str, Any]
    models: dict[Name, dict[str, Any] | None]
    run: list[Name] = Field(min_length=1)
    conformal: ConformalSettings


class GradingSettings(StudySettings):
    tiles: TileSettings


def check_study(study: Study, params: Any) -> None:
    settings = (GradingSettings if study == "grading" else StudySettings).parse(params, study)
    _check_data(study, Path(settings.data))
    for name, method in settings.conformal.chosen.items():
        if method.score not in SCORES[study]:
            raise CoverslipError(f"{study}.conformal.run: {name} does not work for {study}")
    for model in settings.run:
        if model not in settings.models:
            raise CoverslipError(f"{study}.run: {model} is not among {study}.models ({', '.join(settings.models)})")
        check_model(study, model, ModelSettings.of(study, model, settings.train, settings.models))


def _check_data(study: Study, folder: Path) -> None:
    if folder.resolve() == Stage(study).folder("phantoms").resolve():
        return
    if any(folder.resolve().is_relative_to(rebuilt.resolve()) for rebuilt in REBUILT_BY_DVC):
        raise CoverslipError(f"{study}.data: DVC deletes and rebuilds folders there; move {folder} to data/raw/")
    if not folder.is_dir():
        raise CoverslipError(f"{study}.data: {folder} is no folder (a queued or --temp run needs an absolute path)")


def check_model(study: str, model: str, settings: ModelSettings) -> None:
    network, where = settings.network, f"{study}.models.{model}"
    if settings.loss.name not in LOSSES[study]:
        raise CoverslipError(f"{where}: loss.name is {settings.loss.name}; choose from {', '.join(LOSSES[study])}")
    if network.name == PUBLISHED_UNET and study != "segmentation":
        raise CoverslipError(f"{where}: network.name {PUBLISHED_UNET} is for segmentation")
    if network.code and not Path(network.code).is_file():
        raise CoverslipError(f"{where}: network.name points to {network.code}, which is no file")
