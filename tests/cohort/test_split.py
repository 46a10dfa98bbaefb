import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverslip.blur.groups import blur_groups
from coverslip.blur.sharpness import blur_score
from coverslip.cohort.cases import Cohort, Facts
from coverslip.config.split import SplitSettings
from coverslip.core.errors import CoverslipError
from coverslip.splitting.parts import split
from coverslip.tasks.classes.sampling import ClassSampling
from coverslip.tasks.score.sampling import ScoreSampling


def cohort(patients, rows_each=2, **columns):
    number = np.repeat(np.arange(patients), rows_each)
    cases = pd.DataFrame({"case": map("c{}".format, range(len(number))), "unit": [f"p{each}" for each in number]})
    site, blur = np.where(number % 5, "large", "small"), np.random.default_rng(0).random(len(number))
    cases = cases.assign(label=number % 3, site=site, source="", split="", blur=blur).assign(**columns)
    return Cohort(cases, Facts(task="grades"))


def parts(cohort, **settings):
    return split(cohort, SplitSettings(**settings)).cases.groupby("unit")["part"].first()


@given(st.integers(10, 80), st.integers(0, 1000))
def test_patients_stay_whole_and_only_training_is_drawn(patients, seed):
    cases = split(cohort(patients), SplitSettings(seed=seed, oversample={"balance": True})).cases
    assert cases["part"].nunique() == 4
    assert (cases.groupby("unit")["part"].nunique() == 1).all()
    assert ((cases["repeats"] > 0) == (cases["part"] == "train")).all()


def test_every_stratum_is_divided_in_the_same_shares():
    cases = split(cohort(600, 1), SplitSettings()).cases
    counts = pd.crosstab([cases["label"], cases["site"]], cases["part"])
    expected = np.outer(counts.sum(axis=1), [0.15, 0.15, 0.6, 0.1])  # the parts in alphabetical order
    assert np.abs(counts - expected).max(axis=None) <= 1


def test_any_patient_is_as_likely_to_calibrate_as_to_be_tested():
    draws = pd.concat(
        [parts(cohort(30), seed=seed, calibration=0.3, test=0.3, min_calibration=0) for seed in range(100)], axis=1
    )
    for part in ("calibration", "test"):
        assert (draws == part).mean(axis=1).between(0.15, 0.45).all()
    tested = (draws == "test").to_numpy(float)
    assert np.triu(tested @ tested.T, 1).max() < 25  # no two patients travel together


def test_the_order_of_rows_is_irrelevant_and_a_growing_cohort_mostly_stays_put():
    before, shuffled = parts(cohort(300)), cohort(300)
    shuffled.cases = shuffled.cases.sample(frac=1, random_state=0).reset_index(drop=True)
    assert parts(shuffled).equals(before)
    assert (parts(cohort(315))[before.index] == before).mean() > 0.9


def test_calibration_gets_its_minimum():
    assert (parts(cohort(33)) == "calibration").sum() == 10


def test_blur_is_cut_on_training_cases_alone():
    done = split(cohort(200), SplitSettings())
    assert done.facts.blur_cuts == pytest.approx(done.part("train")["blur"].quantile([0.25, 0.75]).tolist())
    assert blur_groups([1, 1.5, 2], [1, 2]).tolist() == ["blurry", "moderate", "sharp"]


def test_blur_is_the_variance_of_the_laplacian():
    dot = np.zeros((5, 5, 3), np.uint8)
    dot[2, 2] = 10
    assert blur_score(dot) == (40**2 + 4 * 10**2) / 25


def test_a_held_out_site_is_the_whole_test_part():
    cases = split(cohort(100), SplitSettings(hold_out_sites=["small"])).cases
    assert ((cases["part"] == "test") == (cases["site"] == "small")).all()


def test_a_split_column_is_obeyed_and_completed():
    found = parts(cohort(100, split=["test"] * 20 + [""] * 180))
    assert set(found.index[found == "test"]) == {f"p{number}" for number in range(10)}
    assert found.nunique() == 4


def test_rows_that_leave_the_part_that_the_user_marked_are_counted_aloud():
    done = split(cohort(100, split=["test"] * 20 + ["train"] * 180), SplitSettings())
    moved = done.cases["part"].value_counts()
    assert sorted(note.partition(",")[0] for note in done.facts.notes) == sorted(
        f"{moved[part]} cases marked train were moved to {part}" for part in ("validation", "calibration")
    )
    held_out = split(cohort(100, split=["test"] * 20 + [""] * 180), SplitSettings(hold_out_sites=["small"]))
    assert any("marked test were moved to train, because the held-out" in note for note in held_out.facts.notes)


@pytest.mark.parametrize(
    ("given", "settings", "words"),
    [
        (cohort(3), {}, "3 patients are too few"),
        (cohort(50), {"hold_out_sites": ["east"]}, "east is not among the sites"),
        (cohort(50, split=["test", "train"] + [""] * 98), {}, "in two parts"),
    ],
)
def test_an_impossible_split_names_its_cause(given, settings, words):
    with pytest.raises(CoverslipError, match=words):
        split(given, SplitSettings(**settings))


def test_balance_draws_each_grade_equally():
    training = pd.DataFrame({"label": [0, 0, 0, 1]})
    assert ClassSampling(SplitSettings(oversample={"balance": True}), Facts(task="classes")).repeats(
        training
    ).tolist() == pytest.approx([2 / 3] * 3 + [2])


def test_the_published_oversampling_makes_3900_draws_and_swaps_for_blurrier_ones():
    random = np.random.default_rng(0)
    training = pd.DataFrame({"label": random.integers(0, 21, 1000) / 20, "blur": random.random(1000)})
    published = {"per_bin": 300, "extra": [[0, 0, 300], [0.3, 0.7, 300], [0.7, 1, 300]]}
    plain, swapped = (
        ScoreSampling(
            SplitSettings(oversample=published | {"blurry_swaps": n}), Facts(task="score", range=(0, 1))
        ).repeats(training)
        for n in (0, 500)
    )
    assert plain.sum() == swapped.sum() == 3900
    assert plain[training["label"] < 0.1].sum() == 600
    assert swapped @ training["blur"] < 0.97 * (plain @ training["blur"])
