"""The default pipeline in a fresh copy of this project, in float32. The pretrained weights must be cached."""

import sys
from pathlib import Path

from timing import cost

from project import STUDIES, Project, source_repository


def measure(scratch):
    project = Project(source_repository(scratch / "project"), Path(sys.prefix))
    project.set(**{study: {"train": {"device": "cpu", "precision": "float32"}} for study in STUDIES})
    used = cost(project, "python", "-m", "dvc", "repro")
    yield f"the first run ({used.cpu_seconds:.0f} s of CPU time)", used.seconds, "5 minutes", 300
