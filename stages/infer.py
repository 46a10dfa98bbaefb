"""Run each trained network once over every case that did not train it."""

from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import read_arrays, read_facts, write_arrays
from coverslip.core.files import read_json
from coverslip.core.paths import PROBE, SITES, WEIGHTS
from coverslip.core.stage import Stage, run
from coverslip.inference.cohort import infer, training_moments, whitening_of
from coverslip.inference.ensemble import Ensemble, runners_for
from coverslip.inference.outputs import answering_for
from coverslip.inference.probe import Prober
from coverslip.networks.description import Description


def main(stage: Stage) -> None:
    cohort = Cohort.load(stage.folder("split"))
    trained, out = (stage.folder(step, stage.model) for step in ("train", "infer"))
    descriptions = [Description(**saved) for saved in read_facts(trained / WEIGHTS)]
    settings = descriptions[0].settings
    sites = read_json(trained / SITES)
    runners = runners_for(descriptions, read_arrays(trained / WEIGHTS), settings.network.code, settings.device)
    whitenings = []
    for runner, fold in zip(runners, Cohort.load_folds(stage.folder("split")), strict=True):
        training = fold.part("train")
        whitenings.append(whitening_of(training_moments(runner, training[training["site"].isin(sites)])))
    ensemble = Ensemble(runners, whitenings, answering_for(cohort.facts))
    infer(ensemble, cohort, out)
    write_arrays(out / PROBE, Prober(ensemble, cohort.facts).make())


if __name__ == "__main__":
    run(main)
