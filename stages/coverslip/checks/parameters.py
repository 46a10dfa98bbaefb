"""Check a study's parameters before any work is done, or any earlier result removed."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from coverslip.config.conformal import ConformalSettings
from coverslip.config.federation import ModelSettings
from coverslip.config.study import StudySettings
from coverslip.core.errors import CoverslipError
from coverslip.core.paths import CASES, GENERATED, MODELS, REPORTS
from coverslip.core.settings import Name, Settings
from coverslip.core.stage import Stage
from coverslip.tasks import TASKS, task_named

REBUILT_BY_DVC = (GENERATED, MODELS, REPORTS)
QUEUED_RUNS = "/.dvc/tmp/exps/"


class StudyName(Settings):
    name: Name


def check_study(study: str, params: Any) -> StudySettings:
    settings = StudySettings.parse(params, study)
    _check_data(study, settings)
    check_methods(study, settings)
    _refuse_unused(study, settings.task, _changed(settings))
    for model in settings.run:
        if model not in settings.models:
            raise CoverslipError(f"{study}.run: {model} is not among {study}.models ({', '.join(settings.models)})")
        check_model(study, settings, model)
    return settings


def check_model(study: str, settings: StudySettings, model: str) -> None:
    train = ModelSettings.of(study, model, settings.train, settings.models)
    where = f"{study}.models.{model}"
    losses = task_named(settings.task).losses
    if train.loss.name not in losses:
        raise CoverslipError(f"{where}: loss.name is {train.loss.name}; choose from {', '.join(losses)}")
    if settings.split.folds and (train.privacy or (train.federation and train.federation.privacy)):
        raise CoverslipError(
            f"{where}: privacy does not go with split.folds, since each fold would spend epsilon again"
        )
    if train.hides_labels and "ingest.range" in task_named(settings.task).parameters and not settings.ingest.range:
        raise CoverslipError(f"{where}: it may not take its scale from the labels, so give {study}.ingest.range")
    if train.federation and not settings.split.folds:
        _check_across_sites(study, model, settings.conformal)
    if train.privacy and settings.ingest.unit == "image":
        raise CoverslipError(f"{where}: privacy protects patients, and {study}.ingest.unit: image splits them up")
    if train.network.code and not train.network.code.is_file():
        raise CoverslipError(f"{where}: network.name points to {train.network.code}, which is no file")
    if (folder := train.network.name.removeprefix("local-dir:")) != train.network.name and not Path(folder).is_dir():
        raise CoverslipError(
            f"{where}: network.name points to {folder}, which is no folder. "
            f"Queued runs and other clones get it only after `dvc add {folder}`"
        )
    _refuse_unused(study, settings.task, _changed(train, "train."))


def _check_across_sites(study: str, model: str, settings: ConformalSettings) -> None:
    shortcuts = [f"run: {name}" for name, method in settings.chosen.items() if method.takes_a_shortcut]
    if refused := ["delta"] if settings.delta else shortcuts:
        raise CoverslipError(f"{study}.conformal.{refused[0]} does not apply to {model}, which calibrates across sites")


def _check_data(study: str, settings: StudySettings) -> None:
    folder = Path(settings.data)
    if settings.phantoms and folder.resolve() == Stage(study).folder("phantoms").resolve():
        return
    if any(folder.resolve().is_relative_to(rebuilt.resolve()) for rebuilt in REBUILT_BY_DVC):
        raise CoverslipError(f"{study}.data: DVC deletes and rebuilds folders there; move {folder} to data/raw/")
    if not folder.is_dir() and not _was_read(study, folder):
        raise CoverslipError(f"{study}.data: {folder} is no folder (a queued or --temp run needs an absolute path)")


def _was_read(study: str, folder: Path) -> bool:
    """A colleague who pulled the results may lack the raw data, and can still change alpha."""
    if QUEUED_RUNS in Path.cwd().as_posix():  # the data is likelier to be there, under a path that must be absolute
        return False
    cases = Stage(study).folder("ingest") / CASES
    return cases.is_file() and any(f"{before}{folder}{os.sep}" in cases.read_text("utf-8") for before in ',"')


def check_methods(study: str, settings: StudySettings) -> None:
    task = task_named(settings.task)
    if settings.split.folds and settings.conformal.delta:
        raise CoverslipError(f"{study}.conformal.delta does not go with split.folds, for which nothing is proved")
    for name, method in settings.conformal.chosen.items():
        if method.score not in task.scores:
            raise CoverslipError(f"{study}.conformal.run: {name} does not work for the task {settings.task}")
        if settings.split.folds and method.takes_a_shortcut:
            raise CoverslipError(f"{study}.split.folds does not go with {name}, which takes a published shortcut")
        if settings.conformal.delta and method.percentile:
            raise CoverslipError(f"{study}.conformal.delta does not apply to {name}, which takes a plain percentile")
        has_positive = method.positive or settings.conformal.positive
        if method.rules_out and "conformal.positive" in task.parameters and not has_positive:
            raise CoverslipError(f"{study}.conformal.positive: {name} needs the classes that mean disease")


def _refuse_unused(study: str, task: str, changed: Iterator[str]) -> None:
    """A parameter that only other tasks use would change nothing, whatever its user expects."""
    of_others = {name for other in TASKS for name in task_named(other).parameters} - set(task_named(task).parameters)
    if unused := [name for name in changed if name in of_others]:
        raise CoverslipError("\n".join(f"{study}.{name}: the task {task} has no use for it" for name in unused))


def _changed(settings: BaseModel, prefix: str = "") -> Iterator[str]:
    """The full names of the parameters that differ from their defaults."""
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if value != field.default:
            yield prefix + name
            if isinstance(value, BaseModel):
                yield from _changed(value, f"{prefix}{name}.")
