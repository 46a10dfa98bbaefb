"""Divide the patients into training, validation, calibration and test."""

from coverslip.cohort.cases import Cohort
from coverslip.cohort.split import split
from coverslip.cohort.split_settings import SplitSettings
from coverslip.core.stage import Stage, run


def main(stage: Stage) -> None:
    before = Cohort.load(stage.folder("blur"))
    cohort = split(before, SplitSettings(**stage.params["split"]))
    for note in cohort.facts["notes"][len(before.facts["notes"]) :]:
        print(f"note: {note}")
    cohort.save(stage.folder("split"))


if __name__ == "__main__":
    run(main)
