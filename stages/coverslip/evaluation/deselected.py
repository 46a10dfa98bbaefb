"""Take away what a model that is no longer selected left where users look for results."""

import shutil
from collections.abc import Collection

from coverslip.core.stage import Stage


def remove_deselected(stage: Stage, selected: Collection[str]) -> None:
    """Only what the pipeline itself made, which DVC's cache still holds if the model is selected again."""
    for trained in stage.folder("train").iterdir():
        if trained.name not in selected:
            stage.curves(trained.name).unlink(missing_ok=True)
            shutil.rmtree(stage.model_folder(trained.name), ignore_errors=True)
