"""Judge the models and their guarantees on the test part."""

from coverslip.core.files import read_json, write_bytes, write_json
from coverslip.core.stage import Stage, run
from coverslip.inference.guarantees import CALIBRATION, Guarantees
from coverslip.inference.outputs import Outputs
from coverslip.inference.settings import ConformalSettings
from coverslip.reporting.evaluation import differences, evaluate, tracked


def main(stage: Stage) -> None:
    resplits, folder = ConformalSettings(**stage.params["conformal"]).resplits, stage.folder("evaluate")
    evaluations, metrics = {}, {}
    for model in stage.params["run"]:
        outputs = Outputs.load(stage.folder("infer", model))
        guarantees = Guarantees.from_dict(read_json(stage.folder("calibrate", model) / CALIBRATION))
        evaluations[model] = evaluation = evaluate(outputs, guarantees, resplits)
        training = read_json(stage.folder("train", model) / "training.json")
        metrics[model] = tracked(evaluation.details, outputs.facts, training)
        write_bytes(folder / f"{model}.csv", evaluation.cases.to_csv(index_label="row").encode())
    details = {model: evaluation.details for model, evaluation in evaluations.items()}
    write_json(folder / "details.json", {"models": details, "differences": differences(evaluations, stage.study)})
    write_json(stage.metrics, {stage.study: metrics})


if __name__ == "__main__":
    run(main)
