"""Where an unfinished run keeps its checkpoint. It lies outside DVC's outputs, which are emptied before a stage."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock

from coverslip.cohort.cases import stored_names
from coverslip.config.federation import ModelSettings
from coverslip.core.files import sha256
from coverslip.core.fingerprints import LIBRARY, digest
from coverslip.core.paths import GENERATED, project_root
from coverslip.tasks.fingerprints import code_fingerprint, federation_fingerprint


def run_fingerprint(task: str, settings: ModelSettings, cases: pd.DataFrame) -> str:
    """A hash of all that decides a run's result, so that no checkpoint is resumed under anything else."""
    own_networks = sorted(file for file in Path("networks").rglob("*") if file.is_file())
    return digest(
        settings.model_dump_json(),
        (cases.assign(bag=stored_names(cases["bag"])) if "bag" in cases else cases).to_csv(),
        code_fingerprint(LIBRARY / "training/folds.py", task),
        federation_fingerprint() if settings.federation else "",
        *map(sha256, own_networks),
    )


def workspace(task: str, settings: ModelSettings, cases: pd.DataFrame) -> Path:
    return project_root() / GENERATED / "checkpoints" / run_fingerprint(task, settings, cases)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep a twin run out of `folder`, and remove it once the work has succeeded."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(exist_ok=True)
        yield
        shutil.rmtree(folder)
