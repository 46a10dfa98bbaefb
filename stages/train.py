"""Train one model, or go on from where an interrupted run stopped."""

import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.config.federation import ModelSettings
from coverslip.core.arrays import merge_numbered, write_arrays
from coverslip.core.files import write_bytes, write_json
from coverslip.core.paths import FEDERATION, SITES, TRAINING, WEIGHTS
from coverslip.core.stage import Stage, run
from coverslip.hardware import ranks
from coverslip.hardware.devices import choose_device
from coverslip.inputs.features import with_features
from coverslip.training.fit import curves_csv, prepare, training_facts
from coverslip.training.folds import mean_curves, on_shared_rows, train_each
from coverslip.training.workspace import claimed, workspace


def main(stage: Stage) -> None:
    settings = ModelSettings.of(stage.study, stage.model, stage.params["train"], stage.params["models"])
    folds = [with_features(fold, settings) for fold in Cohort.load_folds(stage.folder("split"))]
    folds = on_shared_rows(folds, settings.sites)
    task = folds[0].facts.task
    cases = folds[0].cases
    folder = workspace(task, settings, pd.concat(fold.cases for fold in folds))

    def train_and_save() -> None:
        networks = train_each(folds, settings, folder)
        if ranks.WRITES:
            out = stage.folder("train", stage.model)
            histories = [network.history for network in networks]
            descriptions = [network.description.model_dump() for network in networks]
            write_arrays(out / WEIGHTS, merge_numbered([network.weights for network in networks]), descriptions)
            write_json(out / TRAINING, training_facts(folds[0].facts, histories, settings, simulated=True))
            write_json(out / SITES, sites := sorted(set(cases["site"])))
            write_json(out / FEDERATION, sites if settings.federation and len(folds) == 1 else [])
            write_bytes(stage.curves(stage.model), curves_csv(mean_curves(histories)))

    if ranks.LAUNCHED:
        with ranks.process_group(choose_device(settings.device)):
            return train_and_save()
    with claimed(folder):
        prepare(task, cases, settings, folder)
        if settings.processes * settings.machines > 1:
            return ranks.relaunch(settings.processes, settings.machines)
        return train_and_save()


if __name__ == "__main__":
    run(main)
