"""What a user waits for, in a copy of this project after `python3 run.py`."""

import shutil
import sys
from functools import partial
from pathlib import Path

from timing import seconds

from coverslip.cohort.cases import Cohort
from project import DEFAULT_MODELS, ROOT, Project


def measure(scratch):
    copy = shutil.copytree(ROOT, scratch / "project", ignore=shutil.ignore_patterns(".venv", "raw", ".*_cache"))
    project = Project(copy, Path(sys.prefix))
    project.dvc("repro")
    yield "dvc repro with nothing to do", seconds(project.dvc, "repro"), "4 seconds", 4
    for study, model in DEFAULT_MODELS:
        file = Cohort.load(project.generated(study, "ingest")).cases["image"][0]
        predict = partial(project.run, "coverslip", "predict", f"models/{study}/{model}", file, "--out")
        fastest = min(seconds(predict, scratch / f"{study} {attempt}") for attempt in range(3))
        yield f"coverslip predict, one {study} case", fastest, "3 seconds", 3
        taken = seconds(project.dvc, "exp", "run", "-S", f"{study}.conformal.alpha=0.2", study)
        yield f"a new {study} alpha, by dvc exp run", taken, "10 seconds", 10
        project.set(**{study: {"conformal": {"alpha": 0.15}}})
        yield f"a new {study} alpha, by dvc repro", seconds(project.dvc, "repro", study), "10 seconds", 10
