"""`coverslip recalibrate`: restore a model's guarantee on a new labelled cohort, with no retraining."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from coverslip.cohort.cases import Cohort
from coverslip.cohort.units import caveat, reworded
from coverslip.commands.new_cohort import add_cohort_arguments, open_model, read_cohort, usable_methods
from coverslip.config.conformal import ConformalSettings
from coverslip.conformal import patients_needed
from coverslip.core.errors import CoverslipError
from coverslip.inference.guarantees import Guarantees, groups_of
from coverslip.inference.outputs import Outputs, answering_for
from coverslip.reporting.card import model_card
from coverslip.serving.seen import TRAINED, filters_of, require_unseen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    predictor = open_model(arguments)
    model = predictor.model
    cohort = read_cohort(model, arguments, "calibration")
    # A model of folds now calibrates as one network, on patients that none of its networks saw.
    cohort.facts = cohort.facts.but(by_patient=True, calibrates_on="calibration", folds=None)
    settings = _settings(model.guarantees, cohort, arguments.alpha)
    _require_enough(cohort, settings)
    print(*require_unseen(cohort.cases, arguments.model, model.seen, not arguments.other_patients, [TRAINED]))

    from coverslip.inference.cohort import infer  # torch takes seconds, so mistakes come first
    from coverslip.inference.probe import Prober
    from coverslip.inputs.choice import input_for

    prober = Prober(predictor.unchecked_ensemble(), model.facts, predictor.encoder)
    if model.probe and (fault := prober.fault(model.probe)):
        print(f"note: this code {fault} than the code that made the model. The new guarantee is for it.")
    with TemporaryDirectory() as scratch:
        source = input_for(model.facts, arguments.slide_microns_per_pixel, predictor.encoder)
        cohort = source.prepared_cohort(cohort, Path(scratch), arguments.leave_out_bad)
        infer(prober.ensemble, cohort, Path(scratch))
        outputs = Outputs.load(Path(scratch))
        renewed = replace(
            model,
            facts=cohort.facts.for_model().but(tiles=model.facts.tiles),
            guarantees=Guarantees.of(outputs, settings),
            probe=prober.make(),
            seen=model.seen | filters_of(model.training, calibrated=cohort.cases),
        )
        renewed.save(arguments.out.resolve(), model_card(renewed, metrics=None))
        _tell(outputs, renewed.guarantees, arguments.out)


def _settings(old: Guarantees, cohort: Cohort, alpha: float | None) -> ConformalSettings:
    methods = usable_methods(old, cohort)
    levels = {"alpha": old.alpha if alpha is None else alpha, "delta": old.delta, "rule_out_alpha": old.rule_out_alpha}
    chosen = {"run": list(methods), "methods": methods, "positive": old.positive or None}
    return ConformalSettings.parse(levels | chosen, "conformal")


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
