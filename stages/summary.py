"""Print the study's headline metrics, and where its report is."""

from coverslip.core.files import read_json
from coverslip.core.stage import Stage, run
from coverslip.reporting.words import summary
from coverslip.tasks import task_named


def main(stage: Stage) -> None:
    print(*summary(stage.study, task_named(stage.params["task"]), read_json(stage.metrics)[stage.study]), sep="\n")
    print(f"  report: {stage.reports / 'index.html'}")


if __name__ == "__main__":
    run(main)
