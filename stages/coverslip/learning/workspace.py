"""Where an unfinished run keeps its checkpoint. It lies outside DVC's outputs, which are emptied before a stage."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from filelock import FileLock

from coverslip.core.files import sha256
from coverslip.learning.settings import TrainSettings

LIBRARY = Path(__file__).parents[1]
TRAINING_CODE = ("core/*.py", "cohort/images.py", "learning/*.py", "federation/*.py", "training.py")


def code_fingerprint() -> str:
    """A hash of the code that training runs."""
    files = sorted(file for pattern in TRAINING_CODE for file in LIBRARY.glob(pattern))
    return _digest(*map(sha256, files))


def run_fingerprint(settings: TrainSettings, cases: pd.DataFrame) -> str:
    """A hash of all that decides a run's result, so that no checkpoint is resumed under anything else."""
    own_networks = sorted(file for file in Path("networks").rglob("*") if file.is_file())
    libraries = map(version, ("torch", "timm", "albumentations", "numpy"))
    return _digest(
        settings.model_dump_json(), cases.to_csv(), code_fingerprint(), *map(sha256, own_networks), *libraries
    )


def workspace(settings: TrainSettings, cases: pd.DataFrame) -> Path:
    """Under the real project even for a queued run, whose own copy of it is deleted when the run dies."""
    project = Path(os.environ.get("DVC_ROOT", "."))
    return project / "data" / "generated" / "checkpoints" / run_fingerprint(settings, cases)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep a twin run out of `folder`, and remove it once the work has succeeded."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(exist_ok=True)
        yield
        shutil.rmtree(folder)


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]
