"""Judge the models and their guarantees on the test part."""

from coverslip.config.conformal import ConformalSettings
from coverslip.core.files import read_json, write_bytes, write_json
from coverslip.core.paths import CALIBRATION, DETAILS, TRAINING
from coverslip.core.stage import Stage, run
from coverslip.evaluation.deselected import remove_deselected
from coverslip.evaluation.details import tracked
from coverslip.evaluation.model import differences, evaluate
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import Outputs


def main(stage: Stage) -> None:
    resplits = ConformalSettings(**stage.params["conformal"]).resplits
    folder = stage.folder("evaluate")
    evaluations = {}
    metrics = {}
    for model in stage.params["run"]:
        outputs = Outputs.load(stage.folder("infer", model))
        guarantees = Guarantees.from_dict(read_json(stage.folder("calibrate", model) / CALIBRATION))
        evaluations[model] = evaluation = evaluate(outputs, guarantees, resplits)
        metrics[model] = tracked(evaluation.details, outputs.facts, read_json(stage.folder("train", model) / TRAINING))
        write_bytes(folder / f"{model}.csv", evaluation.cases.to_csv(index_label="row").encode())
    details = {model: evaluation.details for model, evaluation in evaluations.items()}
    write_json(folder / DETAILS, {"models": details, "differences": differences(evaluations)})
    write_json(stage.metrics, {stage.study: metrics})
    remove_deselected(stage, evaluations)


if __name__ == "__main__":
    run(main)
