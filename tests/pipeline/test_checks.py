import re

import pytest

from coverslip.checks import check_study
from coverslip.core.errors import CoverslipError
from coverslip.core.settings import merged
from coverslip.core.stage import read_params
from project import ROOT
from small_runs import small


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"train": {"epoch": 3}}, "grading.train.epoch: unknown parameter"),
        ({"conformal": {"alpha": 1.5}}, "grading.conformal.alpha"),
        ({"conformal": {"run": ["cqr"]}}, "cqr does not work for grading"),
        ({"conformal": {"run": ["mine"], "methods": {"mine": {"score": "icp", "group": "patient"}}}}, "identifies"),
        ({"run": ["vit"]}, "vit is not among grading.models"),
        ({"run": ["a; rm b"]}, "grading.run.0"),
        ({"models": {"resnet18": {"loss": {"name": "dice"}}}}, "grading.models.resnet18: loss.name is dice"),
        ({"train": {"network": {"name": "local-dir:/elsewhere"}}}, "must lie in networks/"),
        ({"split": {"test": 0.9}}, "nothing to train on"),
        ({"data": "data/generated/mine"}, "move data/generated/mine to data/raw/"),
        ({"data": "nowhere"}, "nowhere is no folder"),
    ],
)
def test_a_mistake_names_itself(changes, words):
    with pytest.raises(CoverslipError, match=re.escape(words)):
        check_study("grading", merged(read_params(ROOT / "params.yaml")["grading"], changes))


def test_a_number_that_arrives_as_text_is_a_number():
    assert small(optimizer={"lr": "1e-5"}).optimizer.lr == 1e-5
