"""Divide the patients into training, validation, calibration and test, or into folds and test."""

from coverslip.cohort.cases import Cohort, fold_folder
from coverslip.config.split import SplitSettings
from coverslip.core.stage import Stage, run
from coverslip.splitting.folds import fold_cohort, with_blur_groups, with_folds
from coverslip.splitting.parts import split


def main(stage: Stage) -> None:
    before = Cohort.load(stage.folder("blur"))
    settings = SplitSettings(**stage.params["split"])
    cohort = split(before, settings)
    if settings.folds:
        cohort = with_folds(cohort, settings)
        folds = [fold_cohort(cohort, fold, settings) for fold in range(settings.folds)]
        for index, fold in enumerate(folds):
            fold.save(fold_folder(stage.folder("split"), index))
        cohort = with_blur_groups(cohort, folds)
    cohort.facts.tell(since=before.facts)
    cohort.save(stage.folder("split"))


if __name__ == "__main__":
    run(main)
