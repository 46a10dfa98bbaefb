"""Every stage and command at ten times its size, against ten runs at the usual one. A small network keeps it short."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from waits import predictions

from coverslip.config.phantoms import PhantomSettings
from coverslip.phantoms import patches
from project import DEFAULT_MODELS, ROOT, TINY, Project

PATIENTS = {"grading": 100, "cellularity": 160, "segmentation": 200}
STEPS = [
    "phantoms",
    "ingest",
    "tiles",
    "mosaic",
    "blur",
    "split",
    "train",
    "infer",
    "calibrate",
    "evaluate",
    "plot",
    "package",
    "report",
]


def cost(project, *command):
    """Seconds, and peak memory in MB."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        command, cwd=project.folder, env=os.environ | project.variables, stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def costs(folder, times):
    project = Project(folder, Path(sys.prefix))
    folder.mkdir()
    shutil.copy(ROOT / "params.yaml", folder)
    project.set(**TINY)
    for study, model in DEFAULT_MODELS:
        phantoms = {"patients": times * PATIENTS[study], "seed": 7}
        project.set(**{study: {"phantoms": phantoms, "run": [model], "train": {"epochs": 1}}})
        for step in STEPS:
            yield f"{study} {step}", cost(project, "python", ROOT / f"stages/{step}.py", study, model)
    model, cohort = "models/cellularity/resnet18", folder / "hospital"
    patches.draw(cohort, PhantomSettings(patients=times * PATIENTS["cellularity"], seed=8))
    for command in ("predict", "recalibrate", "evaluate"):
        yield command, cost(project, "coverslip", command, model, cohort, "--out", command)
    table = predictions(folder / "table.csv", times * 10_000)
    yield "calibrate", cost(project, "coverslip", "calibrate", table, "--apply", table)
    yield "audit", cost(project, "coverslip", "audit", table)
    project.set(segmentation={"models": {"fedavg": {"federation": {"divide": [times] * 3}}}})
    yield "clients", cost(project, "python", ROOT / "stages/train.py", "segmentation", "fedavg")


def measure(scratch):
    usual, large = (dict(costs(scratch / str(times), times)) for times in (1, 10))
    for work, (seconds, memory) in usual.items():
        yield f"{work} x10 ({memory:.0f} to {large[work][1]:.0f} MB)", large[work][0], "ten usual runs", 10 * seconds
