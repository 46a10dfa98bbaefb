"""Whether answers are called worth having, in seeded simulations."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from coverslip.cohort.cases import Facts
from coverslip.config.conformal import ConformalSettings
from coverslip.evaluation.gain import Gain
from coverslip.evaluation.model import evaluate
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import Outputs
from coverslip.tasks.mask.evaluation import MaskEvaluating
from coverslip.tasks.mask.metrics import MaskMetrics


def beats_baseline(generator, task, signal):
    """For 200 patients with two like rows each, and a model that sees `signal` of the truth."""
    labels, noise = np.repeat(generator.integers(2, size=200), 2), np.repeat(generator.random(200), 2)
    said = 0.02 + 0.96 * (signal * labels + (1 - signal) * noise)
    parts = np.repeat(["validation", "calibration", "test"], [40, 180, 180])
    names = {"case": "", "patient": "", "site": "", "blur_group": "", "unit": np.arange(400) // 2}
    facts = Facts(task=task, classes=["0", "1"] if task == "grades" else [])
    arrays = {"probabilities": np.column_stack([1 - said, said])} if task == "grades" else {"prediction": said}
    cases = pd.DataFrame(names | {"label": labels, "part": parts})
    outputs = Outputs(cases, facts, arrays | {"distance": np.ones(400)})
    settings = ConformalSettings(run=["icp"], resplits=200)
    return evaluate(outputs, Guarantees.of(outputs, settings), 1).details["methods"]["icp"]["beats_baseline"]


@pytest.mark.parametrize("task", ["grades", "score"])
def test_noise_is_seldom_worth_anything_and_a_good_model_is(task):
    generator = np.random.default_rng(0)
    assert sum(beats_baseline(generator, task, signal=0) for _ in range(20)) <= 1
    assert beats_baseline(generator, task, signal=0.7)


def test_the_baseline_draws_a_mask_where_lesions_usually_lie():
    truth = np.zeros((20, 8, 8), bool)
    truth[:10, 2:4, 2:4] = truth[0, 7, 7] = True
    outputs = Outputs(pd.DataFrame({"part": ["test"] * 20}), Facts(task="mask"), {})
    outputs.arrays.update(truth=truth, logits=np.zeros(truth.shape))
    assert ((MaskEvaluating(MaskMetrics()).baseline(outputs)["logits"] > 0) == truth[1]).all()


def test_four_like_sites_halve_a_gains_interval():
    assert Gain.pooled([Gain(0.1, -0.1, 0.5)] * 4, [5] * 4) == pytest.approx((0.1, 0, 0.3))


def test_a_few_patients_who_were_all_answered_rightly_leave_room_for_doubt():
    labels = np.tile(np.repeat([0, 1], [30, 8]), 2)
    names = {"case": "", "patient": "", "site": "", "blur_group": "", "unit": np.arange(76) // 2}
    cases = pd.DataFrame(names | {"label": labels, "part": np.repeat(["calibration", "test"], 38)})
    arrays = {"probabilities": np.eye(2)[labels], "distance": np.ones(76)}
    outputs = Outputs(cases, Facts(task="classes", classes=["benign", "cancer"]), arrays)
    details = evaluate(outputs, Guarantees.of(outputs, ConformalSettings(run=["icp"])), 1).details
    for metric, patients in {"sensitivity": 4, "specificity": 15, "auc": 4}.items():
        assert details["intervals"][metric] == pytest.approx(binomtest(patients, patients).proportion_ci(), abs=1e-4)
    assert details["by_class"]["cancer"][1:] == details["intervals"]["sensitivity"]
