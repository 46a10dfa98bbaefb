"""`coverslip recalibrate`: restore a model's guarantee on a new labelled cohort, with no retraining."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from coverslip.cohort.cases import Cohort, Facts
from coverslip.cohort.ingest.cohort import ingest
from coverslip.cohort.units import caveat, reworded
from coverslip.commands.model_options import add_ingest_arguments, add_model_arguments, ingest_settings
from coverslip.config.conformal import ConformalSettings
from coverslip.conformal import patients_needed
from coverslip.core.errors import CoverslipError
from coverslip.core.files import require_vacant
from coverslip.inference.guarantees import Guarantees, groups_of
from coverslip.inference.outputs import Outputs, answering_for
from coverslip.reporting.card import model_card
from coverslip.serving.files import require_outside
from coverslip.serving.folder import Model
from coverslip.serving.predictor import Predictor
from coverslip.serving.seen import require_unseen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="labelled cases that the model has never seen")
    add_ingest_arguments(parser)
    parser.add_argument("--other-patients", action="store_true", help="ids that training had are other people's here")


def run(arguments: argparse.Namespace) -> None:
    require_vacant(arguments.out)
    require_outside(arguments.out, [arguments.model, arguments.cohort])
    predictor = Predictor(arguments.model, arguments.network_code)
    model = predictor.model
    cohort = _calibration_cohort(model, arguments)
    settings = _settings(model.guarantees, cohort, arguments.alpha)
    _require_enough(cohort, settings)
    print(require_unseen(cohort.cases, arguments.model, model.seen, compare_ids=not arguments.other_patients))

    from coverslip.inference.cohort import infer  # torch takes seconds, so mistakes come first
    from coverslip.inference.probe import Prober
    from coverslip.inputs import input_for

    prober = Prober(predictor.unchecked_runner(), model.facts)
    if model.probe and (fault := prober.fault(model.probe)):
        print(f"note: this code {fault} than the code that made the model. The new guarantee is for it.")
    source = input_for(model.facts, arguments.slide_microns_per_pixel)
    with TemporaryDirectory() as scratch:
        infer(prober.runner, cohort, model.whitening, Path(scratch), source.picture)
        outputs = Outputs.load(Path(scratch))
        renewed = replace(model, facts=cohort.facts, guarantees=Guarantees.of(outputs, settings), probe=prober.make())
        renewed.save(arguments.out.resolve(), model_card(renewed, metrics=None))
        _tell(outputs, renewed.guarantees, arguments.out)


def _calibration_cohort(model: Model, arguments: argparse.Namespace) -> Cohort:
    settings = ingest_settings(arguments, model.facts)
    cohort = ingest(arguments.cohort, model.facts.task, settings, slides=bool(model.facts.tiles))
    cohort.facts.tell()
    marked = ~cohort.cases["split"].isin(["", "calibration"])
    cases = cohort.cases[~marked.groupby(cohort.cases["unit"]).transform("any")]
    if marked.any():
        print(f"not using {len(cohort.cases) - len(cases)} cases whose patients are marked train, validation or test")
    facts = Facts(**dict(model.facts)).but(
        unit=cohort.facts.unit,
        by_patient=True,
        white_level=cohort.facts.white_level,
        lesion_values=cohort.facts.lesion_values,
        calibrates_on="calibration",
        synthetic=model.facts.synthetic or cohort.facts.synthetic,
    )
    return Cohort(cases.assign(part="calibration"), facts)


def _settings(old: Guarantees, cohort: Cohort, alpha: float | None) -> ConformalSettings:
    """The model's own methods, less any that is grouped by a column which this cohort lacks."""
    methods = {
        name: method for name, method in old.methods.items() if {*groups_of([method])} <= {"blur", *cohort.cases}
    }
    levels = {"alpha": old.alpha if alpha is None else alpha, "delta": old.delta, "rule_out_alpha": old.rule_out_alpha}
    return ConformalSettings.parse(levels | {"run": list(methods), "methods": methods}, "conformal")


def _require_enough(cohort: Cohort, settings: ConformalSettings) -> None:
    have = answering_for(cohort.facts).promised(cohort.cases)["unit"].nunique()
    needed = patients_needed(settings.alpha, settings.delta)
    if have < needed:
        who = answering_for(cohort.facts).promised_to.format(cohort.facts.counted)
        raise CoverslipError(
            f"a guarantee at alpha {settings.alpha:g} needs at least {needed} {who}; the cohort has {have}"
        )


def _tell(outputs: Outputs, guarantees: Guarantees, out: Path) -> None:
    counted = outputs.facts.counted
    print(f"Calibrated on {outputs.cases['unit'].nunique()} {counted}; the model is in {out}")
    if warning := caveat(counted):
        print(warning)
    rows = outputs.rows("calibration", groups_of(guarantees.methods.values()))
    for name in guarantees.methods:
        for reason in sorted(set(guarantees.answers(name, rows).reasons) - {""}):
            print(f"{name}: {reworded(reason, counted)}")
