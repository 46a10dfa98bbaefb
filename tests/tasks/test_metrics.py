from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from coverslip.evaluation.bootstrap import intervals, resampled, weighted_sums
from coverslip.tasks import part_class
from coverslip.tasks.base.metrics import Metrics
from coverslip.tasks.classes.figures import roc_curve
from coverslip.tasks.classes.metrics import auc
from coverslip.tasks.mask.masses import has_false_mass, missed_lesions
from coverslip.tasks.score.metrics import pk

RANDOM = np.random.default_rng(0)


def scored(task, labels, positive=(), **outputs):
    classes = "012345"[: outputs["probabilities"].shape[1]] if "probabilities" in outputs else ()
    scoring, labels = part_class(task, Metrics)(classes, positive), np.array(labels)
    ranked = {name: values[0] for name, values in scoring.ranked(outputs, labels, np.ones((1, len(labels)))).items()}
    return ranked | scoring.of(pd.DataFrame(scoring.terms(outputs, labels)).sum())


def strip(*spans):
    mask = np.zeros((1, 100), bool)
    for start, stop in spans:
        mask[0, start:stop] = True
    return mask


def test_grades_and_scores_agree_with_scikit_learn():
    grades, truth = RANDOM.integers(6, size=300), RANDOM.random(300)
    probabilities, said = RANDOM.random((300, 6)) + 0.5 * np.eye(6)[grades], truth + RANDOM.normal(0, 0.1, 300)
    top = probabilities.argmax(axis=1)
    assert scored("grades", grades, probabilities=probabilities) == pytest.approx(
        {"accuracy": (grades == top).mean(), "qwk": metrics.cohen_kappa_score(grades, top, weights="quadratic")}
    )
    oracles = {"r2": metrics.r2_score, "mae": metrics.mean_absolute_error, "mse": metrics.mean_squared_error}
    assert scored("score", truth, prediction=said) == pytest.approx({k: f(truth, said) for k, f in oracles.items()})


def classified(classes):
    labels = RANDOM.integers(classes, size=300)
    probabilities = (RANDOM.random((300, classes)) + 0.4 * np.eye(classes)[labels]).round(1) + 0.01  # with ties
    return labels, probabilities / probabilities.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("positive", [(), ("0",)])
def test_two_classes_agree_with_scikit_learn(positive):
    labels, probabilities = classified(2)
    said, disease = probabilities.argmax(axis=1), 0 if positive else 1
    assert scored("classes", labels, positive, probabilities=probabilities) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(labels == disease, probabilities[:, disease]),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, said),
            "sensitivity": metrics.recall_score(labels, said, pos_label=disease),
            "specificity": metrics.recall_score(labels, said, pos_label=1 - disease),
            "accuracy": metrics.accuracy_score(labels, said),
            "brier": metrics.brier_score_loss(labels, probabilities[:, 1]),
        }
    )
    curve = roc_curve(pd.Series(probabilities[:, 1]), pd.Series(labels == 1))
    expected = metrics.roc_curve(labels, probabilities[:, 1], drop_intermediate=False)
    assert np.allclose([1 - curve["specificity"], curve["sensitivity"], curve["threshold"]], expected)


def test_more_classes_agree_with_scikit_learn():
    labels, probabilities = classified(4)
    found = scored("classes", labels, probabilities=probabilities)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, probabilities, multi_class="ovr"))
    assert found["sensitivity"] == pytest.approx(metrics.recall_score(labels, probabilities.argmax(1), average="macro"))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(labels, probabilities))


def test_a_case_that_is_drawn_twice_counts_twice_in_the_auc():
    labels, probabilities = classified(2)
    weights = RANDOM.integers(3, size=(1, 300))
    expected = metrics.roc_auc_score(labels, probabilities[:, 1], sample_weight=weights[0])
    assert auc(probabilities[:, 1], labels == 1, weights) == pytest.approx([expected])


def test_an_undefined_metric_is_nan():
    assert np.isnan(scored("score", [0.1] * 3, prediction=np.zeros(3))["r2"])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=20))
def test_pk_counts_pairs(rows):
    rows = [(0, 1), (1, 1), *rows]
    signs = [np.sign((a - b) * (p - q)) for (a, p), (b, q) in combinations(rows, 2) if a != b]
    assert pk(*np.array(rows).T) == pytest.approx((signs.count(1) + signs.count(0) / 2) / len(signs))


def test_mask_metrics_by_hand():
    pairs = [(strip((0, 10)), strip((0, 30))), (strip(), strip((0, 10))), (strip((0, 5)), strip()), (strip(), strip())]
    found = scored("mask", [truth for _, truth in pairs], logits=np.array([mask for mask, _ in pairs]))
    assert found == pytest.approx(
        {
            "dice": (0.5 + 0) / 2,
            "pooled_dice": 20 / 55,
            "accuracy": 365 / 400,
            "iou": 10 / 45,
            "two_class_iou": (10 / 45 + 355 / 390) / 2,
            "recall": 10 / 40,
            "false_mass": 1 / 4,
            "false_mass_lesion_free": 1 / 2,
            "missed_mass": 1 / 4,
            "missed_lesions": 1 / 2,
        }
    )


def test_a_model_that_finds_nothing_misses_every_lesion():
    truths = [strip((0, 10), (50, 60)), strip((0, 10)), strip(), strip(), strip()]
    found = scored("mask", truths, logits=np.array([strip()] * 5))
    assert (found["missed_lesions"], found["missed_mass"]) == (1, 0.4)


@pytest.mark.parametrize(
    ("predicted", "false", "missed"),
    [
        (strip((18, 42)), False, False),
        (strip((20, 40), (70, 72)), True, False),  # apart
        (strip((20, 60)), True, False),  # beside it, and as large
        (strip((20, 59)), False, False),
        (strip((20, 21)), False, True),  # barely touched
        (strip((20, 22)), False, False),
        (strip(), False, True),
    ],
)
def test_false_and_missed_masses(predicted, false, missed):
    assert (has_false_mass(predicted, strip((20, 40))), *missed_lesions(predicted, strip((20, 40)))) == (false, missed)


def test_the_bootstrap_resamples_patients_not_rows():
    values = RANDOM.normal(size=400)
    patients = pd.Series(np.repeat(np.arange(400), 9))
    terms = pd.DataFrame({"mean": values[patients] / 3600})
    low, high = intervals(resampled(lambda drawn: weighted_sums(terms, drawn), patients))["mean"]
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
