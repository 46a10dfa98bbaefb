"""Every stage and command at ten times its size, against ten runs at the usual one. A small network keeps it short."""

import shutil
import sys
from pathlib import Path

from timing import cost

from coverslip.config.phantoms import PhantomSettings
from coverslip.phantoms import patches
from project import DEFAULT_MODELS, ROOT, TINY, Project

PATIENTS = {"grading": 100, "cellularity": 160, "segmentation": 200}
STEPS = [
    "phantoms",
    "ingest",
    "tiles",
    "embed",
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
    project.set(segmentation={"models": {"fedavg": {"federation": {"divide": [times] * 3}}}})
    project.run("python", ROOT / "stages/embed.py", "segmentation", "fedavg")
    yield "clients", cost(project, "python", ROOT / "stages/train.py", "segmentation", "fedavg")


def measure(scratch):
    usual, large = (dict(costs(scratch / str(times), times)) for times in (1, 10))
    for work, (seconds, _, memory) in usual.items():
        yield (
            f"{work} x10 ({memory:.0f} to {large[work].megabytes:.0f} MB)",
            large[work].seconds,
            "ten usual runs",
            10 * seconds,
        )
