import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from conformal.simulated import errors, grades, lesions, values
from coverslip.conformal import METHODS, Calibration, Method, Rows, calibrate, label_scores
from coverslip.conformal.methods import SET_SCORES
from coverslip.core.errors import CoverslipError


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ("icp", [0.8, 0.95, 0.5, 0.9, 0.85]),
        ("aps", [0.5, 0.95, 0, 0.85, 0.7]),
        ("aps_inclusive", [0.7, 1, 0.5, 0.95, 0.85]),
        ("ordinal", [0.8, 0.8, 0.5, 0.85, 0.85]),
    ],
)
def test_scores_by_hand(score, expected):
    assert label_scores(Rows(probabilities=[[0.2, 0.05, 0.5, 0.1, 0.15]]), Method(score))[0] == pytest.approx(expected)


def test_the_randomised_share_is_uniform_and_belongs_to_the_case():
    rows, method = grades(np.random.default_rng(0), 5000), METHODS["aps_randomised"]
    scores = label_scores(rows, method)
    shares = scores.min(axis=1) / rows.probabilities.max(axis=1)
    assert np.sort(shares) == pytest.approx(np.linspace(0, 1, 5000), abs=0.03)
    assert np.array_equal(label_scores(rows[[7, 3]], method), scores[[7, 3]])
    nudged = Rows(probabilities=rows.probabilities[:20].astype(np.float32))
    assert label_scores(nudged, method) == pytest.approx(scores[:20], abs=1e-6)


@given(st.sampled_from(SET_SCORES), st.sampled_from([None, "class", "site"]), st.floats(0.02, 0.95), st.integers(0, 99))
def test_sets_hold_the_top_label_and_grow_as_alpha_falls(score, group, alpha, seed):
    rows = grades(np.random.default_rng(seed), 90, classes=6, groups={"site": np.arange(90) % 2})
    calibration = calibrate(rows[:60], Method(score, group))
    sets = calibration.predict(rows, alpha).sets
    assert sets[np.arange(90), rows.probabilities.argmax(axis=1)].all()
    assert (sets <= calibration.predict(rows, alpha / 2).sets).all()


@given(st.sampled_from([None, "class"]), st.floats(0.05, 0.9), st.integers(0, 99))
def test_ordinal_sets_have_no_gaps(group, alpha, seed):
    rows = grades(np.random.default_rng(seed), 90, classes=6)
    sets = calibrate(rows, Method("ordinal", group)).predict(rows, alpha).sets
    assert (np.diff(sets, prepend=False, append=False).sum(axis=1) == 2).all()


@pytest.mark.parametrize("score", SET_SCORES)
@pytest.mark.parametrize("wrong", [0, 20])
def test_one_hot_outputs(score, wrong):
    labels = np.arange(99) % 3
    rows = Rows(probabilities=np.eye(3)[(labels + (np.arange(99) < wrong)) % 3], labels=labels)
    answers = calibrate(rows, Method(score)).predict(rows, 0.1)
    assert answers.covered(rows).all()
    if not wrong and score != "aps_inclusive":
        assert (answers.sizes(rows) == 1).all()


@given(st.sampled_from(["icp", "cqr"]), *[st.integers(-300, 300)] * 3)
def test_a_score_that_ties_with_the_threshold_is_covered(score, guess, spread, truth):
    guess, spread, truth = (np.full(9, hundredths / 100) for hundredths in (guess, spread, truth))
    rows = Rows(prediction=guess, quantile_low=guess - spread, quantile_high=guess + 2 * spread, labels=truth)
    assert calibrate(rows, Method(score)).predict(rows, 0.1).covered(rows).all()


def test_a_class_absent_from_calibration_is_in_every_set_with_the_reason():
    rows = grades(np.random.default_rng(0), 300, classes=3)
    named = replace(rows, classes=("low", "middle", "high"))
    answers = calibrate(named[rows.labels != 2], METHODS["mondrian_class"]).predict(named, 0.1)
    assert answers.sets.all(axis=0).tolist() == [False, False, True]
    assert set(answers.reasons) == {
        "too few calibration patients in class 'high' (9 a class are needed), so every set holds it"
    }


def test_small_unseen_and_missing_groups_get_the_full_range_and_the_reason():
    known = errors(np.r_[np.full(9, 0.1), np.full(8, 0.2)], groups={"site": ["big"] * 9 + ["small"] * 8})
    new = Rows(prediction=[0.5] * 4, groups={"site": ["big", "small", "new", None]}, limits=(0, 1))
    calibration = calibrate(known, METHODS["mondrian_site"])
    answers = calibration.predict(new, 0.1)
    assert np.allclose([answers.lower, answers.upper], [[0.4, 0, 0, 0], [0.6, 1, 1, 1]])
    assert answers.reasons.tolist() == [
        "",
        "too few calibration patients in site 'small' (8, and 9 are needed), so this is the full range",
        "calibration has not seen site 'new' (9 patients are needed), so this is the full range",
        "the site is missing, so this is the full range",
    ]
    assert calibration.predict(Rows(prediction=[0.5]), 0.1).upper == [np.inf]

    published = calibrate(known, Method("icp", "site", pool_small_groups=True)).predict(new, 0.1)
    assert published.upper == pytest.approx([0.6, 0.7, 0.7, 0.7])
    assert not any(published.reasons)


@pytest.mark.parametrize("count", [0, 1, 8])
def test_too_few_patients_get_the_full_set(count):
    rows = grades(np.random.default_rng(0), 9)
    answers = calibrate(rows[:count], METHODS["ordinal"]).predict(rows[-1:], 0.1)
    assert answers.sets.tolist() == [[True] * 4]
    assert f"({count}, and 9 are needed)" in answers.reasons[0]


def test_crossed_quantiles_are_put_in_order():
    rows = values(np.random.default_rng(0), 50)
    crossed = replace(rows, quantile_low=rows.quantile_high, quantile_high=rows.quantile_low)
    straight, mended = (calibrate(each, METHODS["cqr"]).predict(each, 0.1) for each in (rows, crossed))
    assert np.array_equal([straight.lower, straight.upper], [mended.lower, mended.upper])


@pytest.mark.parametrize(
    ("score", "expected"),
    [("cqr", [[1, 0.5], [3, 0.5]]), ("cqr_floored", [[0, 0], [4, 1]]), ("icp", [[2, 0.5], [2, 0.5]])],
)
def test_quantiles_that_were_too_wide(score, expected):
    known = Rows(quantile_low=[-1] * 9, quantile_high=[1] * 9, labels=[0] * 9)
    answers = calibrate(known, Method(score)).predict(Rows(quantile_low=[0, 0], quantile_high=[4, 1]), 0.1)
    assert np.allclose([answers.lower, answers.upper], expected)


@pytest.mark.parametrize(("clip", "lower"), [(True, 0), (False, -0.2)])
def test_clipping(clip, lower):
    calibration = calibrate(errors([0.3] * 9), Method("icp", clip=clip))
    assert calibration.predict(Rows(prediction=[0.1], limits=(0, 1)), 0.1).lower == pytest.approx([lower])


@pytest.mark.parametrize("name", METHODS)
def test_a_calibration_survives_json_and_names_nobody(name):
    generator = np.random.default_rng(0)
    groups = {"site": np.arange(80) % 2, "blur": np.arange(80) > 3}
    fields = {"groups": groups, "patients": [f"Jane {row // 2}" for row in range(80)]}
    kinds = [grades(generator, 80, **fields), values(generator, 80, **fields), lesions(generator.random(80), **fields)]
    rows = next(filter(METHODS[name].fits, kinds))
    calibration = calibrate(rows, replace(METHODS[name], positive=("1",) if name == "rule_out" else ()))
    saved = json.dumps(calibration.to_dict(), allow_nan=False)
    loaded = Calibration.from_dict(json.loads(saved))
    assert "Jane" not in saved
    assert loaded.thresholds(0.2) == calibration.thresholds(0.2)
    np.testing.assert_equal(vars(loaded.predict(rows, 0.2)), vars(calibration.predict(rows, 0.2)))
    assert len(loaded.predict(rows[:0], 0.2).sizes(rows[:0])) == 0


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"probabilities": [[0.5, 0.5], [0.5, np.nan]]}, "row 2: probabilities is NaN"),
        ({"probabilities": [[0.5, 0.4]]}, "do not sum to 1"),
        ({"probabilities": [[1.5, -0.5]]}, "negative"),
        ({"probabilities": [0.5, 0.5]}, "shape"),
        ({"probabilities": [[1.0]]}, "two or more classes"),
        ({"probabilities": [[0.5, 0.5]], "labels": [2]}, "classes 0 to 1"),
        ({"probabilities": [[0.5, 0.5]], "labels": [0.5]}, "classes 0 to 1"),
        ({"probabilities": [[0.5, 0.5]], "labels": ["benign"]}, "array of numbers"),
        ({"prediction": [np.inf]}, "infinite"),
        ({"prediction": [0], "labels": [2], "limits": (0, 1)}, "outside the range 0 to 1"),
        ({"prediction": [0], "limits": (1, 0)}, "low to high"),
        ({"prediction": [0], "labels": [0, 1]}, "lengths"),
        ({"prediction": [0], "groups": {"site": []}}, "lengths"),
        ({"prediction": [0], "groups": {"class": ["a"]}}, "stands for the label"),
        ({"prediction": [0], "patients": [np.nan]}, "patient is missing"),
        ({"quantile_low": [0]}, "go together"),
        ({"area": [[0, 1]]}, "mask_curves"),
        ({"labels": [0]}, "no model outputs"),
    ],
)
def test_bad_rows_name_the_cause(fields, cause):
    with pytest.raises(CoverslipError, match=cause):
        Rows(**fields)


def test_rounded_probabilities_are_accepted():
    assert len(Rows(probabilities=[[0.33, 0.33, 0.33], [0.34, 0.34, 0.33]])) == 2


@pytest.mark.parametrize(
    ("rows", "method", "cause"),
    [
        (errors([1]), Method("aps"), "class probabilities"),
        (errors([1]), Method("icp", "class"), "class probabilities"),
        (errors([1]), Method("cqr"), "quantiles"),
        (errors([1]), Method("icp", "site"), "no group 'site'"),
        (Rows(prediction=[1]), Method("icp"), "labels"),
    ],
)
def test_a_method_says_what_it_lacks(rows, method, cause):
    with pytest.raises(CoverslipError, match=cause):
        calibrate(rows, method)


def test_new_rows_must_have_the_same_classes():
    with pytest.raises(CoverslipError, match="classes"):
        calibrate(grades(np.random.default_rng(0), 9), METHODS["icp"]).predict(Rows(probabilities=[[0.5, 0.5]]), 0.1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"score": "raps"}, "'icp'"),
        ({"score": "cqr", "group": "class"}, "no classes"),
        ({"score": "icp", "group": "site", "pooled_cut": True}, "pooled_cut"),
        ({"score": "risk", "percentile": True}, "masks"),
        ({"score": "icp", "pool_small_groups": True}, "needs a group"),
        ({"score": "aps", "clip": False}, "only to intervals"),
    ],
)
def test_senseless_methods_are_refused_as_parameters(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        TypeAdapter(Method).validate_python(settings)


def test_what_methods_ask_and_forfeit():
    asking = [name for name, method in METHODS.items() if method.needs_group]
    assert asking == ["mondrian_site", "mondrian_blur", "risk_site"]
    assert not any(method.forfeits for method in METHODS.values())
    assert len(Method("icp", "blur", percentile=True, pool_small_groups=True, clip=False).forfeits) == 3
