"""Calibrate every chosen method on the calibration part."""

from coverslip.config.conformal import ConformalSettings
from coverslip.core.files import write_json
from coverslip.core.paths import CALIBRATION
from coverslip.core.stage import Stage, run
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import Outputs


def main(stage: Stage) -> None:
    outputs = Outputs.load(stage.folder("infer", stage.model))
    guarantees = Guarantees.of(outputs, ConformalSettings(**stage.params["conformal"]))
    write_json(stage.folder("calibrate", stage.model) / CALIBRATION, guarantees.to_dict())


if __name__ == "__main__":
    run(main)
