"""`coverslip evaluate`: judge a model folder on a labelled cohort, with no project and no retraining."""

import argparse
from dataclasses import replace
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from coverslip.cohort.cases import Cohort
from coverslip.commands.new_cohort import add_cohort_arguments, open_model, read_cohort, usable_methods
from coverslip.conformal import patients_needed
from coverslip.conformal.verdict import BROKEN
from coverslip.core.files import atomic_write, write_json
from coverslip.evaluation.details import tracked
from coverslip.evaluation.model import evaluate
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import Outputs
from coverslip.reporting import words
from coverslip.reporting.results import ModelResults, Results
from coverslip.reporting.stamp import Stamp
from coverslip.serving.folder import Model
from coverslip.serving.predictor import UNCHECKED
from coverslip.serving.seen import require_unseen
from coverslip.tasks import task_named

STEADY = 10  # over alpha: the calibration patients with whom one draw's error seldom strays by half of alpha


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    predictor = open_model(arguments)
    model = predictor.model
    cohort = read_cohort(model, arguments, "test")
    guarantees = _guarantees(model.guarantees, cohort, arguments.alpha)
    checked = require_unseen(cohort.cases, arguments.model, model.seen, not arguments.other_patients)
    notes = [*checked, *([] if model.probe else [UNCHECKED])]
    print(*notes, sep="\n")

    from coverslip.inference.cohort import infer  # torch and matplotlib take seconds, so mistakes come first

    ensemble = predictor.ensemble
    with TemporaryDirectory() as scratch, atomic_write(arguments.out.resolve()) as out:
        source = predictor.input(cohort.cases["image"], arguments.slide_microns_per_pixel)
        cohort = source.prepared_cohort(cohort, Path(scratch), arguments.leave_out_bad)
        infer(ensemble, cohort, Path(scratch))
        metrics = _write_results(model, Outputs.load(Path(scratch)), guarantees, notes, arguments.cohort, out)
    print(*words.summary(model.study, task_named(model.facts.task), metrics), sep="\n")
    print(*_remedy(metrics[model.name], guarantees, cohort), f"See {arguments.out / 'index.html'}", sep="\n")


def _guarantees(own: Guarantees, cohort: Cohort, alpha: float | None) -> Guarantees:
    guarantees = replace(own, calibrations={name: own.calibrations[name] for name in usable_methods(own, cohort)})
    default = next(iter(guarantees.methods))
    if alpha is not None:
        guarantees = guarantees.with_alpha(default, alpha)
    guarantees.thresholds(default)  # refuses a bad alpha
    return guarantees


def _write_results(
    model: Model, outputs: Outputs, guarantees: Guarantees, notes: list[str], source: Path, out: Path
) -> dict[str, Any]:
    from coverslip.reporting.figures.gallery import save_figures
    from coverslip.reporting.files import write_report
    from coverslip.reporting.page.render import About

    evaluation = evaluate(outputs, guarantees)
    metrics = {model.name: tracked(evaluation.details, outputs.facts, model.training)}
    cohort = Cohort(outputs.cases, outputs.facts)
    notes = [*outputs.facts.notes, *notes, *_remedy(metrics[model.name], guarantees, cohort)]
    judged = ModelResults(model.name, evaluation.details, evaluation.cases, outputs, guarantees, curves=None)
    results = Results(Cohort(outputs.cases, outputs.facts.but(notes=notes)), [judged], differences=[])
    write_json(out / "metrics.json", {model.study: metrics})
    save_figures(results, out / "figures")
    write_report(results, About(model.title, str(source), Stamp.today()), metrics, out)
    return metrics


def _remedy(metrics: dict[str, Any], guarantees: Guarantees, cohort: Cohort) -> list[str]:
    """For each broken promise, what restoring it takes."""
    remedies = []
    for name, method in guarantees.methods.items():
        if metrics[name]["verdict"] == BROKEN:
            alpha = guarantees.alphas[name]
            who = words.promised_to(method, cohort.facts)
            where = f" in each {method.group}" if method.group else ""
            remedies.append(
                f"{name} is broken here. `coverslip recalibrate` restores it from at least "
                f"{patients_needed(alpha, guarantees.delta)} labelled {who}{where} like these, and about "
                f"{ceil(STEADY / alpha)} make it steady. Keep others apart to evaluate the new folder on."
            )
    return remedies
