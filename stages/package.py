"""Put a model's weights and calibration together in a folder that stands alone."""

from pathlib import Path

from coverslip.core.arrays import read_arrays, read_facts
from coverslip.core.files import read_json
from coverslip.core.stage import Stage, run
from coverslip.inference.folder import Model
from coverslip.inference.guarantees import CALIBRATION, Guarantees
from coverslip.inference.outputs import WHITENING
from coverslip.reporting.card import model_card


def main(stage: Stage) -> None:
    weights, inferred = stage.folder("train", stage.model) / "weights.safetensors", stage.folder("infer", stage.model)
    model = Model(
        network=read_facts(weights),
        facts=read_json(inferred / "facts.json"),
        weights=read_arrays(weights),
        whitening=read_arrays(inferred / WHITENING),
        guarantees=Guarantees.from_dict(read_json(stage.folder("calibrate", stage.model) / CALIBRATION)),
    )
    card = model_card(model, read_json(stage.metrics)[stage.study][stage.model])
    model.save(Path("models", stage.study, stage.model), card)


if __name__ == "__main__":
    run(main)
