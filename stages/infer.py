"""Run each trained network once over every case that did not train it."""

from coverslip.blur.across_sites import as_federated, coarse_cuts, mean_cuts
from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import read_arrays, read_facts, write_arrays
from coverslip.core.files import read_json
from coverslip.core.paths import FEDERATION, PROBE, SITES, TRAINING, WEIGHTS
from coverslip.core.stage import Stage, run
from coverslip.inference.cohort import infer, training_moments, whitening_of
from coverslip.inference.ensemble import Ensemble, runners_for
from coverslip.inference.outputs import answering_for
from coverslip.inference.probe import Prober
from coverslip.inputs.features import with_features
from coverslip.networks.description import Description
from coverslip.privacy.cohort import as_shipped, familiar_cases


def main(stage: Stage) -> None:
    trained, out = (stage.folder(step, stage.model) for step in ("train", "infer"))
    descriptions = [Description(**saved) for saved in read_facts(trained / WEIGHTS)]
    settings = descriptions[0].settings
    cohort = as_shipped(with_features(Cohort.load(stage.folder("split")), settings), settings)
    cohort.facts = cohort.facts.with_choices(read_json(trained / TRAINING))
    sites = read_json(trained / SITES)
    if read_json(trained / FEDERATION):
        by_site = familiar_cases(cohort, settings).groupby("site")
        cohort = as_federated(cohort, sites, mean_cuts(coarse_cuts(own) for site, own in by_site if site in sites))
    runners = runners_for(descriptions, read_arrays(trained / WEIGHTS), settings.network.code, settings.device)
    whitenings = []
    for runner, fold in zip(runners, Cohort.load_folds(stage.folder("split")), strict=True):
        training = familiar_cases(with_features(fold, settings), settings)
        whitenings.append(whitening_of(training_moments(runner, training[training["site"].isin(sites)])))
    ensemble = Ensemble(runners, whitenings, answering_for(cohort.facts))
    infer(ensemble, cohort, out)
    write_arrays(out / PROBE, Prober(ensemble, cohort.facts).make())


if __name__ == "__main__":
    run(main)
