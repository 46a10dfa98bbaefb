"""Check the study's parameters, and fingerprint what dvc.yaml cannot name for every study.

Later stages depend on these small files, so an edit reruns only what it concerns.
"""

from coverslip.checks.parameters import check_study
from coverslip.core.files import write_json
from coverslip.core.stage import Stage, run
from coverslip.tasks import task_named
from coverslip.tasks.fingerprints import PARTS, task_fingerprint


def main(stage: Stage) -> None:
    settings = check_study(stage.study, stage.params)
    fingerprints = {part: task_fingerprint(settings.task, part) for part in PARTS}
    task = task_named(settings.task)
    optional = {
        "cohort": {"task": settings.task, "takes_slides": bool(settings.tiles)},
        "tiles": settings.tiles and settings.tiles.model_dump(),
        "curve": task.curve,
        "words": [settings.title, task.headline, task.promise, task.size],
    }
    for name, content in (fingerprints | optional).items():
        write_json(stage.folder("check") / name, content)


if __name__ == "__main__":
    run(main)
