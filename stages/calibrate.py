"""Calibrate every chosen method on the calibration part."""

from coverslip.core.files import write_json
from coverslip.core.stage import Stage, run
from coverslip.inference.guarantees import CALIBRATION, Guarantees
from coverslip.inference.outputs import Outputs
from coverslip.inference.settings import ConformalSettings


def main(stage: Stage) -> None:
    settings, outputs = ConformalSettings(**stage.params["conformal"]), Outputs.load(stage.folder("infer", stage.model))
    guarantees = Guarantees.of(outputs, settings.chosen, settings.alpha, settings.delta)
    write_json(stage.folder("calibrate", stage.model) / CALIBRATION, guarantees.to_dict())


if __name__ == "__main__":
    run(main)
