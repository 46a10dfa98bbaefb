"""Train one model, or go on from where an interrupted run stopped."""

from coverslip.cohort.cases import Cohort, seen_in_training
from coverslip.config.federation import ModelSettings
from coverslip.core.arrays import write_arrays
from coverslip.core.files import write_bytes, write_json
from coverslip.core.paths import SITES, TRAINING, WEIGHTS
from coverslip.core.stage import Stage, run
from coverslip.hardware import ranks
from coverslip.hardware.devices import choose_device
from coverslip.networks.network import Network
from coverslip.training.fit import curves_csv, prepare, train, training_facts
from coverslip.training.workspace import claimed, workspace


def main(stage: Stage) -> None:
    settings = ModelSettings.of(stage.study, stage.model, stage.params["train"], stage.params["models"])
    cohort = Cohort.load(stage.folder("split"))
    cases = seen_in_training(cohort.cases, settings.sites)
    folder = workspace(cohort.facts.task, settings, cases)

    def train_and_save() -> None:
        network = Network.for_cohort(cohort, settings)
        history = train(network, cases, settings, folder)
        if ranks.WRITES:
            out = stage.folder("train", stage.model)
            write_arrays(out / WEIGHTS, network.weights(), network.description.model_dump())
            write_json(out / TRAINING, training_facts(history, settings, simulated=True))
            write_json(out / SITES, sorted(set(cases["site"])))
            write_bytes(stage.curves(stage.model), curves_csv(history))

    if ranks.LAUNCHED:
        with ranks.process_group(choose_device(settings.device)):
            return train_and_save()
    with claimed(folder):
        prepare(cohort.facts.task, cases, settings, folder)
        if settings.processes * settings.machines > 1:
            return ranks.relaunch(settings.processes, settings.machines)
        return train_and_save()


if __name__ == "__main__":
    run(main)
