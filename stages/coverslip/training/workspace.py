"""Where an unfinished run keeps its checkpoint. It lies outside DVC's outputs, which are emptied before a stage."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock

from coverslip.config.federation import ModelSettings
from coverslip.core.files import sha256
from coverslip.core.fingerprints import LIBRARY, digest
from coverslip.core.paths import GENERATED
from coverslip.tasks.fingerprints import code_fingerprint, federation_fingerprint


def run_fingerprint(task: str, settings: ModelSettings, cases: pd.DataFrame) -> str:
    """A hash of all that decides a run's result, so that no checkpoint is resumed under anything else."""
    own_networks = sorted(file for file in Path("networks").rglob("*") if file.is_file())
    return digest(
        settings.model_dump_json(),
        cases.to_csv(),
        code_fingerprint(LIBRARY / "training/folds.py", task),
        federation_fingerprint() if settings.federation else "",
        *map(sha256, own_networks),
    )


def workspace(task: str, settings: ModelSettings, cases: pd.DataFrame) -> Path:
    """Under the real project even for a queued run, whose own copy of it is deleted when the run dies."""
    project = Path(os.environ.get("DVC_ROOT", "."))
    return project / GENERATED / "checkpoints" / run_fingerprint(task, settings, cases)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep a twin run out of `folder`, and remove it once the work has succeeded."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(exist_ok=True)
        yield
        shutil.rmtree(folder)
