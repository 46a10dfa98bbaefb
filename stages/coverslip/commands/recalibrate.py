"""`coverslip recalibrate`: restore a model's guarantee on a new labelled cohort, with no retraining."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from coverslip.cohort.cases import Cohort
from coverslip.cohort.ingest import ingest
from coverslip.cohort.settings import IngestSettings
from coverslip.commands.model_options import add_model_arguments, require_outside
from coverslip.conformal import patients_needed
from coverslip.core.errors import CoverslipError
from coverslip.core.files import require_vacant
from coverslip.inference.folder import Model
from coverslip.inference.guarantees import Guarantees, group_columns
from coverslip.inference.outputs import Outputs
from coverslip.reporting.card import model_card


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="labelled cases that the model has never seen")
    parser.add_argument("--unit", choices=["patient", "slide"], default="patient", help="as ingest.unit")
    parser.add_argument("--leave-out-bad", action="store_true", help="go on without the cases that have a problem")


def run(arguments: argparse.Namespace) -> None:
    require_vacant(arguments.out)
    require_outside(arguments.out, [arguments.model, arguments.cohort])
    model = Model.load(arguments.model)
    alpha, delta = model.guarantees.alpha if arguments.alpha is None else arguments.alpha, model.guarantees.delta
    cohort = _calibration_cohort(model, arguments)
    _require_enough(cohort, alpha, delta)

    from coverslip.inference.applying import Applied
    from coverslip.inference.inferring import infer

    applied = Applied(model, arguments.network_code, arguments.slide_microns_per_pixel)
    with TemporaryDirectory() as scratch:
        infer(applied.runner, cohort, model.whitening, Path(scratch), applied.picture)
        outputs = Outputs.load(Path(scratch))
        groups = {*outputs.cases, "blur"}
        methods = {name: each for name, each in model.guarantees.methods.items() if {*group_columns([each])} <= groups}
        guarantees = Guarantees.of(outputs, methods, alpha, delta)
        rows = outputs.rows("calibration", group_columns(methods.values()))
    renewed = replace(model, facts=cohort.facts, guarantees=guarantees)
    renewed.save(arguments.out.resolve(), model_card(renewed, metrics=None))
    print(f"Calibrated on {cohort.cases['unit'].nunique()} patients; the model is in {arguments.out}")
    for name, calibration in guarantees.calibrations.items():
        for reason in sorted(set(calibration.predict(rows, alpha, delta).reasons) - {""}):
            print(f"{name}: {reason}")


def _calibration_cohort(model: Model, arguments: argparse.Namespace) -> Cohort:
    settings = IngestSettings(
        classes=model.facts.get("classes"), unit=arguments.unit, leave_out_bad=arguments.leave_out_bad
    )
    cohort = ingest(arguments.cohort, model.facts["task"], settings)
    for case in cohort.facts["left_out"]:
        print("left out {case}: {reason}".format(**case))
    cases = cohort.cases[cohort.cases["split"].isin(["", "calibration"])]
    if len(cases) < len(cohort.cases):
        print(f"not using {len(cohort.cases) - len(cases)} cases that are marked train, validation or test")
    facts = {"unit": cohort.facts["unit"], "by_patient": True, "calibrates_on": "calibration"}
    facts["synthetic"] = model.facts["synthetic"] or cohort.facts["synthetic"]
    return Cohort(cases.assign(part="calibration"), model.facts | facts)


def _require_enough(cohort: Cohort, alpha: float, delta: float | None) -> None:
    masks = "lesion_share" in cohort.cases
    counted = cohort.cases[cohort.cases["lesion_share"] > 0] if masks else cohort.cases
    have, needed = counted["unit"].nunique(), patients_needed(alpha, delta)
    if have < needed:
        who = "patients with a lesion" if masks else "patients"
        raise CoverslipError(f"a guarantee at alpha {alpha:g} needs at least {needed} {who}; the cohort has {have}")
