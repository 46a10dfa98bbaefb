"""Check the models and methods against the split cohort, before any model trains.

Each model's output holds a fingerprint of the federation's code if it is federated, and never changes otherwise.
"""

from coverslip.checks.cohort import check_federation, check_guarantees, check_models
from coverslip.cohort.cases import Cohort
from coverslip.config.conformal import ConformalSettings
from coverslip.config.federation import ModelSettings
from coverslip.core.files import write_json
from coverslip.core.stage import Stage, run
from coverslip.tasks.fingerprints import federation_fingerprint


def main(stage: Stage) -> None:
    cohort = Cohort.load(stage.folder("split"))
    conformal = ConformalSettings(**stage.params["conformal"])
    models = ModelSettings.of_each(stage.study, stage.params["run"], stage.params["train"], stage.params["models"])
    for fold in Cohort.load_folds(stage.folder("split")):
        check_models(stage.study, fold, models, conformal)
    for note in check_guarantees(stage.study, cohort, conformal):
        print(f"note: {note}")
    for name, settings in models.items():
        if settings.federation and not cohort.facts.folds:
            for note in check_federation(stage.study, cohort, settings.sites, conformal):
                print(f"note: across the sites of {name}, {note}")
        write_json(stage.folder("plan", name), {"federation": settings.federation and federation_fingerprint()})


if __name__ == "__main__":
    run(main)
