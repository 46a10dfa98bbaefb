"""How a task's truth is listed in a cohort, checked, and turned into columns of the table of cases."""

from abc import ABC, abstractmethod
from typing import Any

from coverslip.config.ingest import IngestSettings
from coverslip.ingest.entries import Case, Entry, Layout


class Labels(ABC):
    layouts: tuple[Layout, ...]  # tried in turn
    has_site_folders = False  # whether even a sub-folder with no table is a site, unless the folder has a layout

    def __init__(self, settings: IngestSettings) -> None:
        self.settings = settings

    def problems(self, entry: Entry) -> list[str]:
        """What is wrong with one entry's label as it is written."""
        return []

    def notes(self, cases: list[Case]) -> list[str]:
        """What the user should know about how the truth was read."""
        return []

    @abstractmethod
    def read(self, cases: list[Case]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        """The columns that hold the truth, and what they add to the cohort's facts."""
