"""Check the study's parameters. The output never changes, so a good edit reruns only what it concerns."""

from coverslip.checks import check_study
from coverslip.core.files import write_bytes
from coverslip.core.stage import Stage, run


def main(stage: Stage) -> None:
    check_study(stage.study, stage.params)
    write_bytes(stage.folder("check") / "passed", b"The parameters are valid.\n")


if __name__ == "__main__":
    run(main)
