"""Train one model, or go on from where an interrupted run stopped."""

import pandas as pd

from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import write_arrays
from coverslip.core.files import write_bytes, write_json
from coverslip.core.stage import Stage, run
from coverslip.federation.settings import ModelSettings
from coverslip.learning import ranks
from coverslip.learning.devices import choose_device
from coverslip.learning.networks import Network
from coverslip.learning.workspace import claimed, workspace
from coverslip.training import prepare, train, training_cases, training_facts


def main(stage: Stage) -> None:
    settings = ModelSettings.of(stage.study, stage.model, stage.params["train"], stage.params["models"])
    cohort = Cohort.load(stage.folder("split"))
    cases = training_cases(cohort.cases, settings.sites)
    folder = workspace(settings, cases)

    def train_and_save() -> None:
        network = Network.untrained(stage.study, len(cohort.facts.get("classes", ())), settings)
        history = train(network, cases, settings, folder)
        if ranks.WRITES:
            out = stage.folder("train", stage.model)
            write_arrays(out / "weights.safetensors", network.weights(), network.description)
            write_json(out / "training.json", training_facts(history, settings, simulated=True))
            write_json(out / "sites.json", sorted(set(cases["site"])))
            write_bytes(stage.curves(stage.model), pd.DataFrame(history).round(6).to_csv(index=False).encode())

    if ranks.LAUNCHED:
        with ranks.joined(choose_device(settings.device)):
            return train_and_save()
    with claimed(folder):
        prepare(cases, settings, folder)
        if settings.processes * settings.machines > 1:
            return ranks.relaunch(settings.processes, settings.machines)
        return train_and_save()


if __name__ == "__main__":
    run(main)
