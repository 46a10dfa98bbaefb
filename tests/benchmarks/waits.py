"""What a user waits for, in a copy of this project after `python3 run.py`."""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_in_turn, seconds

from coverslip.cohort.cases import Cohort
from project import DEFAULT_MODELS, ROOT, Project


def predictions(file, rows):
    random = np.random.default_rng(rows)
    probabilities = random.dirichlet(np.full(6, 0.3), rows)
    table = pd.DataFrame(probabilities).add_prefix("prob_").round(6)
    table.assign(label=random.multinomial(1, probabilities).argmax(axis=1)).to_csv(file, index=False)
    return file


def measure(scratch):
    copy = shutil.copytree(ROOT, scratch / "project", ignore=shutil.ignore_patterns(".venv", "raw", ".*_cache"))
    project = Project(copy, Path(sys.prefix))
    project.dvc("repro")
    table = predictions(scratch / "table.csv", 2000)
    works = {
        "dvc repro with nothing to do": (4, partial(project.dvc, "repro")),
        "coverslip calibrate, 2,000 rows": (
            1.5,
            partial(project.run, "coverslip", "calibrate", table, "--apply", table),
        ),
    }
    for work, (target, run) in works.items():
        yield work, best_in_turn({work: run}, 3)[work], "the target", target
    for study, model in DEFAULT_MODELS:
        file = Cohort.load(project.generated(study, "ingest")).cases["image"][0]
        command = ("coverslip", "predict", f"models/{study}/{model}", file, "--out", scratch / study)
        yield f"coverslip predict, one {study} case", seconds(project.run, *command), "the target", 8
        command = ("exp", "run", "-S", f"{study}.conformal.alpha=0.2")
        yield f"dvc exp run with a new {study} alpha", seconds(project.dvc, *command), "the target", 20
