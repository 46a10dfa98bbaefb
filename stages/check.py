"""Check the study's parameters, and set apart those that dvc.yaml cannot name for every study, or only at length.

Later stages depend on these small files, so an edit reruns only what it concerns.
"""

from coverslip.checks.parameters import check_study
from coverslip.core.files import write_json
from coverslip.core.stage import Stage, run
from coverslip.tasks import task_named


def main(stage: Stage) -> None:
    settings = check_study(stage.study, stage.params)
    task = task_named(settings.task)
    watched = {
        "cohort": {"task": settings.task, "takes_slides": bool(settings.tiles)},
        "tiles": settings.tiles and settings.tiles.model_dump(),
        "models": repr([settings.train, {model: settings.models[model] for model in settings.run}]),
        "curve": task.curve,
        "words": [settings.title, task.headline, task.promise, task.size],
    }
    for name, content in watched.items():
        write_json(stage.folder("check") / name, content)


if __name__ == "__main__":
    run(main)
