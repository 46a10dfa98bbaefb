"""Run the trained network once over every case that did not train it."""

from pathlib import Path

from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import read_arrays, read_facts, write_arrays
from coverslip.core.files import read_json
from coverslip.core.stage import Stage, run
from coverslip.inference.applying import Applied
from coverslip.inference.inferring import infer, training_moments, whitening_of
from coverslip.inference.outputs import PROBE
from coverslip.inference.probe import make_probe
from coverslip.inference.running import Runner
from coverslip.learning.networks import Network
from coverslip.learning.settings import NetworkSettings


def main(stage: Stage) -> None:
    cohort, trained = Cohort.load(stage.folder("split")), stage.folder("train", stage.model)
    description = read_facts(trained / "weights.safetensors")
    code = NetworkSettings(**description["settings"]["network"]).code
    network = Network.described(description, Path(code) if code else None)
    runner = Runner(network.load(read_arrays(trained / "weights.safetensors")), network.settings.device)
    training, sites = cohort.part("train"), read_json(trained / "sites.json")
    whitening = whitening_of(training_moments(runner, training[training["site"].isin(sites)]))
    infer(runner, cohort, whitening, stage.folder("infer", stage.model))
    write_arrays(stage.folder("infer", stage.model) / PROBE, make_probe(Applied.of(runner, cohort.facts)))


if __name__ == "__main__":
    run(main)
