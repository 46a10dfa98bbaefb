"""Put a model's weights and calibration together in a folder that stands alone."""

import pandas as pd

from coverslip.cohort.cases import Cohort, calibrating, seen_in_training
from coverslip.core.arrays import read_arrays, read_facts
from coverslip.core.files import read_json, write_json
from coverslip.core.paths import CALIBRATION, DETAILS, PROBE, SITES, TRAINING, WEIGHTS, WHITENING
from coverslip.core.stage import Stage, run
from coverslip.inference.guarantees import Guarantees
from coverslip.networks.description import Description
from coverslip.reporting.card import Evidence, model_card
from coverslip.reporting.stamp import Stamp
from coverslip.serving.folder import Model
from coverslip.serving.seen import exact_record, filters_of


def main(stage: Stage) -> None:
    trained, inferred, calibrated = (stage.folder(step, stage.model) for step in ("train", "infer", "calibrate"))
    cohort = Cohort.load(inferred)
    training = read_json(trained / TRAINING)
    sites = read_json(trained / SITES)
    trained_on = pd.concat(seen_in_training(fold.cases, []) for fold in Cohort.load_folds(stage.folder("split")))
    seen = {
        "trained": trained_on[trained_on["site"].isin(sites)].drop_duplicates("case"),
        "calibrated": calibrating(cohort.cases, cohort.facts),
    }
    model = Model(
        study=stage.study,
        name=stage.model,
        title=stage.title,
        training=training,
        networks=[Description(**saved) for saved in read_facts(trained / WEIGHTS)],
        facts=cohort.facts.for_model(),
        weights=read_arrays(trained / WEIGHTS),
        whitening=read_arrays(inferred / WHITENING),
        guarantees=Guarantees.from_dict(read_json(calibrated / CALIBRATION)),
        probe=read_arrays(inferred / PROBE),
        seen=filters_of(training, **seen),
    )
    folder = stage.model_folder(stage.model)
    cases = Cohort.load(stage.folder("split")).cases  # `inferred` lacks the training cases
    used = cases[cases["site"].isin(sites) | cases["part"].isin(["calibration", "test"])]
    details = read_json(stage.folder("evaluate") / DETAILS)["models"][stage.model]
    metrics = read_json(stage.metrics)[stage.study][stage.model]
    model.save(folder, model_card(model, metrics, Evidence(used, details, Stamp.of_project())))
    write_json(stage.folder("package") / f"{stage.model}.json", exact_record(folder, **seen))


if __name__ == "__main__":
    run(main)
