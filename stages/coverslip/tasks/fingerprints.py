"""The code behind a step for one task, so that an edit reruns only the steps and studies that could run it."""

import json
from functools import cache
from pathlib import Path

from coverslip.core.fingerprints import (
    FEDERATION,
    LIBRARY,
    digest,
    files_fingerprint,
    imported_files,
    library_files,
    library_versions,
    reached,
)
from coverslip.tasks import TASKS, part_module

TASKS_FOLDER = LIBRARY / "tasks"
DESCRIPTIONS = set(TASKS_FOLDER.glob("**/__init__.py"))  # mostly words, which retrain nothing; `check` watches them
DEVICES = LIBRARY / "hardware/devices.py"


def code_fingerprint(start: Path, task: str) -> str:
    """Of the code that `start` can run and its templates, and of the libraries' versions where it runs a network."""
    code = code_behind(start, task)
    templates = {file for folder in {file.parent for file in code - {start}} for file in _templates_in(folder)}
    runs_a_network = DEVICES in code
    return digest(task, files_fingerprint(code | templates), json.dumps(library_versions()) if runs_a_network else "")


def federation_fingerprint() -> str:
    return files_fingerprint(reached(FEDERATION.glob("*.py"), lambda file: imported_files(file) - DESCRIPTIONS))


def code_behind(start: Path, task: str) -> set[Path]:
    return reached([start], lambda file: _leads_to(file, task))


@cache
def _leads_to(file: Path, task: str) -> set[Path]:
    """What a file imports, and the task's own module where the file describes a part."""
    files = imported_files(file)
    if file.parent == TASKS_FOLDER / "base" and task in TASKS:
        files = files | library_files(part_module(task, file.stem))
    if file.parent == LIBRARY / "training":  # only a federated model goes on from here, and `plan` watches that
        files = {other for other in files if other.parent != FEDERATION}
    if file == LIBRARY / "inputs/features.py":  # only a model on features goes on from here, and `embed` watches that
        files = {other for other in files if other.parent.name != "encoders"}
    return files - DESCRIPTIONS


@cache
def _templates_in(folder: Path) -> list[Path]:
    """Whatever is not Python, apart from hidden files and the recipes that new studies start from."""
    files = folder.glob("[!.]*.*")
    return [file for file in files if not file.suffix.startswith(".py") and file.name != "recipe.yaml"]
