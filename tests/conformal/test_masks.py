import numpy as np
import pytest

from conformal.simulated import lesions
from coverslip.conformal import CUTS, METHODS, Calibration, Method, Rows, calibrate, mask_curves
from coverslip.conformal.across_sites import calibrate_across_sites, joined
from coverslip.core.errors import CoverslipError


@pytest.mark.parametrize("precision", [np.float16, np.float32, np.float64])
def test_curves_equal_their_definition(precision):
    generator = np.random.default_rng(0)
    logits = np.r_[generator.normal(-10, 15, 354), CUTS, np.inf, 1e4, 1e-7, -1e-7].reshape(20, 30).astype(precision)
    truth = generator.random(logits.shape) < 0.5
    masks = logits > CUTS[:, None, None]
    masks[-1] = True
    missed, area = mask_curves(logits, truth)
    assert missed == pytest.approx(1 - masks[:, truth].mean(axis=1))
    assert area == pytest.approx(masks.mean(axis=(1, 2)))


def test_an_image_without_a_lesion_misses_nothing_and_does_not_count():
    assert not mask_curves(np.full((2, 2), -5.0), np.zeros((2, 2), bool))[0].any()
    rows = lesions([1] * 4, labels=[True, False, True, False], patients=["a", "a", "a", "b"])
    assert rows.weights.tolist() == [0.5, 0, 0.5, 0]


@pytest.mark.parametrize(("logits", "cause"), [([[np.nan]], "NaN"), ([[0.0, 0.0]], "shape")])
def test_bad_logits(logits, cause):
    with pytest.raises(CoverslipError, match=cause):
        mask_curves(np.array(logits), np.ones((1, 1), bool))


def single_pixels(logits, sites):
    missed, area = zip(*(mask_curves(np.full((1, 1), logit), np.ones((1, 1), bool)) for logit in logits), strict=True)
    return Rows(missed=missed, area=area, labels=np.ones(len(missed)), groups={"site": np.arange(len(missed)) % sites})


@pytest.mark.parametrize(
    ("count", "sites", "found"),
    [(8, 1, None), (9, 1, 9), (19, 1, 18), (26, 3, None), (27, 3, 27), (36, 3, 36), (37, 3, 36)],
)
def test_the_cut_is_the_highest_that_the_formula_allows(count, sites, found):
    rows = single_pixels(-np.arange(1, count + 1) / 2, sites)
    expected = -np.inf if found is None else -found / 2 - 0.125
    assert calibrate(rows, METHODS["risk_federated"]).thresholds(0.1) == {"all": expected}
    if sites == 1:
        assert calibrate(rows, METHODS["risk_site"]).thresholds(0.1) == {"0": expected}


def test_the_safe_mask_is_never_smaller_than_the_ordinary_one():
    assert calibrate(single_pixels([9.0] * 20, 1), Method("risk")).thresholds(0.1) == {"all": 0}


@pytest.mark.parametrize(
    ("logits", "name", "reason"),
    [
        ([-1.0] * 17, "risk_federated", "(17, and 18 are needed)"),
        ([-1.0] * 16, "risk_site", "site '0' (8, and 9 are needed)"),
        ([-99.0] * 18, "risk_site", "missed too much"),
    ],
)
def test_the_whole_image_comes_with_its_reason(logits, name, reason):
    rows = single_pixels(logits, 2)
    new = Rows(area=rows.area[:1], groups={"site": ["0"]})
    answers = calibrate(rows, METHODS[name]).predict(new, 0.1)
    assert (answers.cuts, answers.sizes(new)) == (-np.inf, 1)
    assert reason in answers.reasons[0]


def test_the_pooled_cut_needs_no_site():
    rows = single_pixels([-1.0] * 18, 2)
    answers = calibrate(rows, METHODS["risk_federated"]).predict(Rows(area=rows.area[:2]), 0.1)
    assert answers.cuts.tolist() == [-1.125] * 2
    assert not any(answers.reasons)


@pytest.mark.parametrize("method", [METHODS["risk_site"], METHODS["risk_federated"], Method("risk")])
def test_joining_sites_equals_pooling_their_rows(method):
    sites = np.arange(120) // 40
    depths = np.random.default_rng(0).uniform(0, 9, 120) + sites
    rows = lesions(depths, groups={"site": sites}, patients=np.arange(120) // 2, labels=np.arange(120) % 7 > 0)
    messages = [
        calibrate_across_sites(rows[sites == site], method).to_dict() for site in range(4)
    ]  # the last has no rows
    together = joined([Calibration.from_dict(message) for message in messages])
    assert together.thresholds(0.1) == calibrate(rows, method).thresholds(0.1)
    assert np.isfinite(list(together.thresholds(0.1).values())).all()
    assert {key for group in messages[0]["groups"].values() for key in group} == {"loss", "patients"}
