"""`coverslip recalibrate`: restore a model's guarantee on a new labelled cohort, with no retraining."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from coverslip.cohort.cases import Cohort
from coverslip.cohort.ingest import ingest
from coverslip.cohort.settings import IngestSettings
from coverslip.cohort.unit_words import caveat, counted, reworded
from coverslip.commands.model_options import add_model_arguments, require_outside
from coverslip.conformal import patients_needed
from coverslip.core.errors import CoverslipError
from coverslip.core.files import require_vacant, sha256
from coverslip.inference.folder import WEIGHTS, Model
from coverslip.inference.guarantees import Guarantees, group_columns
from coverslip.inference.outputs import Outputs
from coverslip.inference.seen import find_record, require_unrecorded
from coverslip.reporting.card import model_card


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="labelled cases that the model has never seen")
    parser.add_argument("--unit", choices=["patient", "case", "slide"], default="patient", help="as ingest.unit")
    parser.add_argument("--patient-column", metavar="NAME", help="as ingest.patient_column")
    parser.add_argument("--patient-pattern", metavar="REGEX", help="as ingest.patient_pattern")
    parser.add_argument(
        "--other-patients", action="store_true", help="an id that training had is another person's here"
    )
    parser.add_argument("--leave-out-bad", action="store_true", help="go on without the cases that have a problem")


def run(arguments: argparse.Namespace) -> None:
    require_vacant(arguments.out)
    require_outside(arguments.out, [arguments.model, arguments.cohort])
    model = Model.load(arguments.model)
    alpha, delta = model.guarantees.alpha if arguments.alpha is None else arguments.alpha, model.guarantees.delta
    cohort = _calibration_cohort(model, arguments)
    _require_enough(cohort, alpha, delta)
    _require_unseen(model, cohort, arguments)

    from coverslip.inference.applying import Applied, runner_for
    from coverslip.inference.inferring import infer
    from coverslip.inference.probe import make_probe, probe_fault

    runner = runner_for(model.network, model.weights, arguments.network_code)
    applied = Applied.of(runner, model.facts, arguments.slide_microns_per_pixel)
    if model.probe and (fault := probe_fault(applied, model.probe)):
        print(f"note: this code {fault} than the code that made the model. The new guarantee is for it.")
    with TemporaryDirectory() as scratch:
        infer(applied.runner, cohort, model.whitening, Path(scratch), applied.picture)
        outputs = Outputs.load(Path(scratch))
        groups = {*outputs.cases, "blur"}
        methods = {name: each for name, each in model.guarantees.methods.items() if {*group_columns([each])} <= groups}
        guarantees = Guarantees.of(outputs, methods, alpha, delta)
        rows = outputs.rows("calibration", group_columns(methods.values()))
    renewed = replace(model, facts=cohort.facts, guarantees=guarantees, probe=make_probe(applied))
    renewed.save(arguments.out.resolve(), model_card(renewed, metrics=None))
    noun = counted(cohort.facts["unit"])
    print(f"Calibrated on {cohort.cases['unit'].nunique()} {noun}; the model is in {arguments.out}")
    if warning := caveat(noun):
        print(warning)
    for name, calibration in guarantees.calibrations.items():
        for reason in sorted(set(calibration.predict(rows, alpha, delta).reasons) - {""}):
            print(f"{name}: {reworded(reason, noun)}")


def _calibration_cohort(model: Model, arguments: argparse.Namespace) -> Cohort:
    options = {
        name: getattr(arguments, name) for name in ("unit", "patient_column", "patient_pattern", "leave_out_bad")
    }
    settings = IngestSettings.parse(options | {"classes": model.facts.get("classes")}, "ingest")
    cohort = ingest(arguments.cohort, model.facts["task"], settings)
    for case in cohort.facts["left_out"]:
        print("left out {case}: {reason}".format(**case))
    for note in cohort.facts["notes"]:
        print(f"note: {note}")
    marked = ~cohort.cases["split"].isin(["", "calibration"])
    cases = cohort.cases[~marked.groupby(cohort.cases["unit"]).transform("any")]
    if marked.any():
        print(f"not using {len(cohort.cases) - len(cases)} cases whose patients are marked train, validation or test")
    facts = {"unit": cohort.facts["unit"], "by_patient": True, "calibrates_on": "calibration"}
    facts["synthetic"] = model.facts["synthetic"] or cohort.facts["synthetic"]
    return Cohort(cases.assign(part="calibration"), model.facts | facts)


def _require_unseen(model: Model, cohort: Cohort, arguments: argparse.Namespace) -> None:
    if record := find_record(arguments.model, sha256(arguments.model / WEIGHTS)):
        require_unrecorded(cohort.cases, record, compare_ids=not arguments.other_patients)
    elif model.seen:
        model.seen.require_unseen(cohort.cases)
        print("No overlap with the model's training cases was found, but a few shared patients would go unnoticed.")
    else:
        print("note: this folder keeps no trace of its training cases, so an overlap with them cannot be checked.")


def _require_enough(cohort: Cohort, alpha: float, delta: float | None) -> None:
    masks = "lesion_share" in cohort.cases
    usable = cohort.cases[cohort.cases["lesion_share"] > 0] if masks else cohort.cases
    have, needed = usable["unit"].nunique(), patients_needed(alpha, delta)
    if have < needed:
        who = counted(cohort.facts["unit"]) + (" with a lesion" if masks else "")
        raise CoverslipError(f"a guarantee at alpha {alpha:g} needs at least {needed} {who}; the cohort has {have}")
