"""Run the trained network once over every case that did not train it."""

from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import read_arrays, read_facts, write_arrays
from coverslip.core.files import read_json
from coverslip.core.paths import PROBE, SITES, WEIGHTS
from coverslip.core.stage import Stage, run
from coverslip.inference.cohort import infer, training_moments, whitening_of
from coverslip.inference.probe import Prober
from coverslip.inference.runner import Runner
from coverslip.networks.description import Description
from coverslip.networks.network import Network


def main(stage: Stage) -> None:
    cohort = Cohort.load(stage.folder("split"))
    trained, out = (stage.folder(step, stage.model) for step in ("train", "infer"))
    description = Description(**read_facts(trained / WEIGHTS))
    network = Network(description, description.settings.network.code).load(read_arrays(trained / WEIGHTS))
    runner = Runner(network, description.settings.device)
    training = cohort.part("train")
    moments = training_moments(runner, training[training["site"].isin(read_json(trained / SITES))])
    infer(runner, cohort, whitening_of(moments), out)
    write_arrays(out / PROBE, Prober(runner, cohort.facts).make())


if __name__ == "__main__":
    run(main)
