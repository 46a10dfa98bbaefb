"""A hash of one part of one task, so that an edit to it reruns only the stages and studies that use it."""

import re
from pathlib import Path

from coverslip.core.files import sha256
from coverslip.core.fingerprints import LIBRARY, digest
from coverslip.tasks import part_module

PARTS = ("labels", "sampling", "learning", "answers", "evaluation", "figures")
TASK_IMPORT = re.compile(r"^\s*from (coverslip\.tasks\.[\w.]+) import", re.MULTILINE)


def task_fingerprint(task: str, part: str) -> str:
    """Of the part's module, and of all that it takes from the tasks' folders, the task's own metrics included."""
    found: set[str] = set()
    waiting = {part_module(task, part)}
    while waiting:
        found |= waiting
        waiting = {name for module in waiting for name in TASK_IMPORT.findall(_file(module).read_text())}
        if "coverslip.tasks.base.metrics" in waiting:
            waiting.add(part_module(task, "metrics"))
        waiting -= found
    return digest(task, *(sha256(_file(module)) for module in sorted(found)))


def _file(module: str) -> Path:
    path = LIBRARY.parent.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
