"""Divide the patients into training, validation, calibration and test."""

from coverslip.cohort.cases import Cohort
from coverslip.cohort.split import split
from coverslip.config.split import SplitSettings
from coverslip.core.stage import Stage, run


def main(stage: Stage) -> None:
    before = Cohort.load(stage.folder("blur"))
    cohort = split(before, SplitSettings(**stage.params["split"]))
    cohort.facts.tell(since=before.facts)
    cohort.save(stage.folder("split"))


if __name__ == "__main__":
    run(main)
