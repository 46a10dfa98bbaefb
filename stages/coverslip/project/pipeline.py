"""A study's entries in dvc.yaml."""

import re
from pathlib import Path

from coverslip.core.errors import CoverslipError
from coverslip.tasks import task_named

PIPELINE = Path("dvc.yaml")
PATTERN = "cellularity"  # the study whose entries a new one's are copied from


def with_study(pipeline: str, name: str, task: str) -> str:
    stages = re.findall(rf"^  {PATTERN}(?!_phantoms)\w*:.*\n(?:    .*\n)*", pipeline, re.MULTILINE)
    plot = f"  - reports/{name}/curves: {{x: epoch, y: [loss, val_loss, val_{task_named(task).curve}]}}\n"
    if not stages or not all("<<: *" in stage for stage in stages) or "\nplots:\n" not in pipeline:
        raise CoverslipError(
            f"{PIPELINE} does not have the layout that `coverslip init` gives it, so it is unchanged. "
            "`coverslip upgrade` writes one that has"
        )
    own = "".join(stages).replace(PATTERN, name)
    return appended(pipeline.replace("\nplots:\n", f"\nplots:\n{plot}"), own)


def appended(text: str, more: str) -> str:
    return f"{text.rstrip()}\n\n{more}"
