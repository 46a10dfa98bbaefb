"""Put a model's weights and calibration together in a folder that stands alone."""

from pathlib import Path

from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import read_arrays, read_facts
from coverslip.core.files import read_json, sha256, write_json
from coverslip.core.stage import Stage, run
from coverslip.inference.folder import WEIGHTS, Model
from coverslip.inference.guarantees import CALIBRATION, Guarantees
from coverslip.inference.outputs import PROBE, WHITENING
from coverslip.inference.seen import SeenFilter, exact_record
from coverslip.reporting.card import model_card


def main(stage: Stage) -> None:
    weights, inferred = stage.folder("train", stage.model) / "weights.safetensors", stage.folder("infer", stage.model)
    metrics, cases = read_json(stage.metrics)[stage.study][stage.model], Cohort.load(stage.folder("split")).cases
    sites = read_json(weights.with_name("sites.json"))
    seen = cases[cases["part"].isin(["train", "validation"]) & cases["site"].isin(sites)]
    model = Model(
        network=read_facts(weights),
        facts=read_json(inferred / "facts.json"),
        weights=read_arrays(weights),
        whitening=read_arrays(inferred / WHITENING),
        guarantees=Guarantees.from_dict(read_json(stage.folder("calibrate", stage.model) / CALIBRATION)),
        probe=read_arrays(inferred / PROBE),
        seen=None if "epsilon" in metrics else SeenFilter.of(seen),  # epsilon does not cover the filter
    )
    folder = Path("models", stage.study, stage.model)
    model.save(folder, model_card(model, metrics))
    write_json(stage.folder("package") / f"{stage.model}.json", exact_record(seen, sha256(folder / WEIGHTS)))


if __name__ == "__main__":
    run(main)
