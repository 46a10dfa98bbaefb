"""The model card."""

import re
from dataclasses import replace

import pytest

from coverslip.cohort.cases import Cohort
from coverslip.core.files import read_json
from coverslip.reporting.card import Evidence, model_card
from coverslip.reporting.stamp import Stamp
from coverslip.reporting.words import with_interval
from coverslip.serving.folder import Model
from project import DEFAULT_MODELS


def details_of(project, study, model):
    return read_json(project.generated(study, "evaluate/details.json"))["models"][model]


@pytest.mark.parametrize(("study", "model"), DEFAULT_MODELS)
def test_a_card_gives_the_input_the_cohort_the_figures_and_the_date(finished, study, model):
    card = (finished.folder / f"models/{study}/{model}/README.md").read_text()
    cohort = Cohort.load(finished.generated(study, "split"))
    details = details_of(finished, study, model)
    for name, part in {"Training": cohort.part("train"), "Test": cohort.part("test")}.items():
        assert f"| {name} | {len(part)} | {part['unit'].nunique()} |" in card
    for metric, bounds in details["intervals"].items():
        assert with_interval(details["metrics"][metric], *bounds) in card
    for name, recall in details["by_class"].items():
        assert f"| {name} | {with_interval(*recall)} |" in card
    assert ", ".join(cohort.facts.classes) in card
    assert re.search(r"Input:.* 32 px", card)
    assert f"**Date:** {finished.run('git', 'log', '-1', '--format=%cs', 'params.yaml')}" in card


@pytest.mark.parametrize("folds", [None, 3])
def test_a_private_models_card_is_the_same_whoever_trained_it(finished, folds):
    model = Model.load(finished.folder / "models/grading/resnet18")
    cases = Cohort.load(finished.generated("grading", "split")).cases
    trained = cases.index[cases["part"] == ("calibration" if folds else "train")]

    def card(cases):
        training = {"epsilon": 3.0, "delta": 1e-5, "noise": 1.1, "sampling_rate": 0.2, "steps": 50}
        training |= {"protected_unit": "a patient", "not_covered": "metrics"}
        private = replace(model, training=training, facts=model.facts.but(folds=folds))
        evidence = Evidence(cases, details_of(finished, "grading", "resnet18"), Stamp("2020-02-03"))
        return model_card(private, finished.metrics("grading")["resnet18"] | training, evidence)

    whole = card(cases)
    assert whole == card(cases.drop(trained[0]))
    assert "epsilon 3 at delta 1e-05" in whole
    assert ("like those in calibration" in whole) == bool(folds)
