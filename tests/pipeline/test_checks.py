import re

import pytest

from coverslip.checks.cohort import check_guarantees
from coverslip.checks.parameters import check_study
from coverslip.cohort.cases import Cohort
from coverslip.config.conformal import ConformalSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.params import read_params
from coverslip.core.settings import merged
from project import ROOT
from small_runs import small


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"train": {"epoch": 3}}, "grading.train.epoch: unknown parameter"),
        ({"conformal": {"alpha": 1.5}}, "grading.conformal.alpha"),
        ({"conformal": {"run": ["cqr"]}}, "cqr does not work for the task grades"),
        ({"conformal": {"run": ["mine"], "methods": {"mine": {"score": "icp", "group": "patient"}}}}, "identifies"),
        ({"run": ["vit"]}, "vit is not among grading.models"),
        ({"run": ["a; rm b"]}, "grading.run.0"),
        ({"models": {"resnet18": {"loss": {"name": "dice"}}}}, "grading.models.resnet18: loss.name is dice"),
        ({"train": {"network": {"name": "local-dir:/elsewhere"}}}, "must lie in networks/"),
        ({"split": {"test": 0.9}}, "nothing to train on"),
        ({"data": "data/generated/mine"}, "move data/generated/mine to data/raw/"),
        ({"split": {"folds": 5}, "conformal": {"delta": 0.05}}, "delta does not go with split.folds"),
        ({"task": "colour"}, "grading.task: choose from grades, classes, score, mask"),
        ({"train": {"loss": {"huber_delta": 2}}}, "grading.train.loss.huber_delta: the task grades has no use for it"),
        ({"models": {"resnet18": {"network": {"presence": True}}}}, "network.presence: the task grades has no use"),
        ({"split": {"oversample": {"lesion_free": 3}}}, "split.oversample.lesion_free: the task grades has no use"),
        ({"conformal": {"run": ["rule_out"]}}, "grading.conformal.positive: rule_out needs"),
        ({"train": {"keep": "last", "privacy": {"epsilon": 8}}, "split": {"folds": 5}}, "does not go with split.folds"),
        ({"train": {"keep": "last", "privacy": {"epsilon": 8}}, "ingest": {"unit": "image"}}, "protects patients"),
        ({"train": {"encoder": {"arguments": {"trust_remote_code": True}}}}, "networks/FILE.py:FUNCTION"),
        ({"data": "nowhere"}, "nowhere is no folder"),
    ],
)
def test_a_mistake_names_itself(changes, words):
    with pytest.raises(CoverslipError, match=re.escape(words)):
        check_study("grading", merged(read_params(ROOT / "params.yaml")["grading"], changes))


def test_a_federated_score_needs_a_range():
    changes = {"ingest": {"range": None}, "train": {"federation": {}}}
    with pytest.raises(CoverslipError, match=r"give cellularity\.ingest\.range"):
        check_study("cellularity", merged(read_params(ROOT / "params.yaml")["cellularity"], changes))


def test_a_number_that_arrives_as_text_is_a_number():
    assert small(optimizer={"lr": "1e-5"}).optimizer.lr == 1e-5


@pytest.mark.parametrize(
    ("step", "changes", "words"),
    [
        (
            "networks",
            {"run": ["resnet18", "b"], "models": {"b": {"network": {"name": "resnet19"}}}},
            "models.b: .*resnet19",
        ),
        ("networks", {"models": {"resnet18": {"network": {"name": "inception_v3"}}}}, "not take image.pixels of 32"),
        ("networks", {"models": {"resnet18": {"federation": {}, "network": {"freeze_batchnorm": False}}}}, "freeze_b"),
        ("plan", {"models": {"resnet18": {"sites": ["nroth"]}}}, "nroth is not among the training sites"),
        ("plan", {"conformal": {"run": ["mine"], "methods": {"mine": {"score": "icp", "group": "scaner"}}}}, "scaner"),
        ("plan", {"conformal": {"delta": 0.05}}, "delta holds only with one image a patient"),
        ("plan", {"conformal": {"run": ["cqr"]}, "train": {"network": {"outputs": "point"}}}, "gives no quantiles"),
    ],
)
def test_what_takes_the_network_or_the_cohort_to_find_is_found_before_training(
    project, run_stage, step, changes, words
):
    project.set(cellularity=changes)
    with pytest.raises(SystemExit, match=words):
        run_stage(project.folder, step, "cellularity")


def test_methods_with_too_few_calibration_patients_are_named_after_the_split(project, run_stage, capsys):
    project.set(grading={"conformal": {"positive": 3, "run": ["icp", "mondrian_class", "rule_out"]}})
    run_stage(project.folder, "plan", "grading")
    by_class, ruling_out = capsys.readouterr().out.splitlines()
    assert "mondrian_class needs 9 calibration images, but class '0' has 3" in by_class
    assert "rule_out needs 19 positive calibration images, but it has 4" in ruling_out


def test_ruling_out_is_advised_against_where_every_image_has_a_lesion(finished):
    cohort, settings = Cohort.load(finished.generated("segmentation/split")), ConformalSettings(run=["rule_out"])
    lesions = Cohort(cohort.cases[cohort.cases["lesion_share"] > 0], cohort.facts)
    assert "every case is positive" in "".join(check_guarantees("segmentation", lesions, settings))
    assert "every case is positive" not in "".join(check_guarantees("segmentation", cohort, settings))
