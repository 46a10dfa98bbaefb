"""One study's whole section of params.yaml."""

from typing import Any

from pydantic import Field, field_validator

from coverslip.config.conformal import ConformalSettings
from coverslip.config.ingest import IngestSettings
from coverslip.config.phantoms import PhantomSettings
from coverslip.config.split import SplitSettings
from coverslip.config.tiles import TileSettings
from coverslip.core.settings import Name, Settings
from coverslip.tasks import TASKS


class StudySettings(Settings):
    task: str
    title: str | None = None  # of the report and the card; by default the study's name
    data: str = Field(min_length=1)
    phantoms: PhantomSettings | None = None
    ingest: IngestSettings
    tiles: TileSettings | None = None  # without them, the study takes no slides
    split: SplitSettings
    train: dict[str, Any]  # `ModelSettings.of` reads this, with an entry of `models` laid over it
    models: dict[Name, dict[str, Any] | None]
    run: list[Name] = Field(min_length=1)
    conformal: ConformalSettings

    @field_validator("task")
    @classmethod
    def _is_known(cls, task: str) -> str:
        if task not in TASKS:
            raise ValueError(f"choose from {', '.join(TASKS)}")
        return task
