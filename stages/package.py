"""Put a model's weights and calibration together in a folder that stands alone."""

from coverslip.cohort.cases import Cohort, seen_in_training
from coverslip.core.arrays import read_arrays, read_facts
from coverslip.core.files import read_json, sha256, write_json
from coverslip.core.paths import CALIBRATION, PROBE, SITES, WEIGHTS, WHITENING
from coverslip.core.stage import Stage, run
from coverslip.inference.guarantees import Guarantees
from coverslip.networks.description import Description
from coverslip.reporting.card import model_card
from coverslip.serving.folder import Model
from coverslip.serving.seen import SeenFilter, exact_record


def main(stage: Stage) -> None:
    trained, inferred, calibrated = (stage.folder(step, stage.model) for step in ("train", "infer", "calibrate"))
    cohort = Cohort.load(stage.folder("split"))
    seen = seen_in_training(cohort.cases, read_json(trained / SITES))
    metrics = read_json(stage.metrics)[stage.study][stage.model]
    model = Model(
        title=stage.title,
        network=Description(**read_facts(trained / WEIGHTS)),
        facts=cohort.facts.for_model(),
        weights=read_arrays(trained / WEIGHTS),
        whitening=read_arrays(inferred / WHITENING),
        guarantees=Guarantees.from_dict(read_json(calibrated / CALIBRATION)),
        probe=read_arrays(inferred / PROBE),
        seen=None if "epsilon" in metrics else SeenFilter.of(seen),  # epsilon does not cover the filter
    )
    folder = stage.model_folder(stage.model)
    model.save(folder, model_card(model, metrics))
    write_json(stage.folder("package") / f"{stage.model}.json", exact_record(seen, sha256(folder / WEIGHTS)))


if __name__ == "__main__":
    run(main)
