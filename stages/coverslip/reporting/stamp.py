"""The date and commit that a report and a card bear."""

import subprocess
from datetime import date
from typing import NamedTuple, Self

RECIPE = ("params.yaml", "dvc.yaml", "networks", "stages")


class Stamp(NamedTuple):
    day: str
    commit: str = ""
    edited: bool = False  # the recipe differs from that commit's

    @classmethod
    def today(cls) -> Self:
        return cls(date.today().isoformat())

    @classmethod
    def of_project(cls) -> Self:
        """When the code or parameters last changed. Unlike the clock, that gives one checkout the same bytes."""
        commit, _, day = _git("log", "-1", "--no-show-signature", "--abbrev=10", "--format=%h %cs").partition(" ")
        if not commit or _git("--no-optional-locks", "status", "--porcelain"):
            return cls.today()._replace(commit=commit, edited=True)
        return cls(day, commit)

    def __str__(self) -> str:
        if not self.commit:
            return self.day
        if self.edited:
            return f"{self.day}, from commit {self.commit} with changes that were not committed"
        return f"{self.day}, when the code and parameters last changed, in commit {self.commit}"


def _git(*arguments: str) -> str:
    """Empty before the first commit."""
    return subprocess.run(["git", *arguments, "--", *RECIPE], capture_output=True, text=True).stdout.strip()
