import numpy as np
import pandas as pd
import pytest

from coverslip.cohort.cases import Cohort, Facts
from coverslip.config.split import SplitSettings
from coverslip.core.errors import CoverslipError
from coverslip.splitting.folds import fold_cohort, with_folds
from coverslip.splitting.parts import split


def cohort(patients, task="classes", **columns):
    number = np.repeat(np.arange(patients), 2)
    cases = pd.DataFrame(
        {"case": np.arange(len(number)).astype(str), "unit": number.astype(str), "label": number % 2 * 1.0}
    )
    blur = np.random.default_rng(0).random(len(number))
    return Cohort(cases.assign(site="all", source="", split="", blur=blur).assign(**columns), Facts(task=task))


def folded(given, **chosen):
    settings = SplitSettings(**{"folds": 5} | chosen)
    return with_folds(split(given, settings), settings), settings


@pytest.mark.parametrize("folds", [2, 5])
def test_folds_are_stratified_keep_patients_whole_and_leave_the_test_part_as_it_was(folds):
    cases = folded(cohort(200), folds=folds)[0].cases
    assert (cases.groupby("unit")["fold"].nunique() == 1).all()
    counts = pd.crosstab(cases["fold"], cases["label"]).drop(-1)
    assert (counts.shape, np.ptp(counts.to_numpy()) <= 4) == ((folds, 2), True)
    assert (cases["fold"] == -1).equals(split(cohort(200), SplitSettings()).cases["part"] == "test")


def test_with_no_test_part_every_patient_is_scored_once_and_trains_the_other_folds():
    whole, settings = folded(cohort(33), test=0)
    parts = pd.DataFrame({fold: fold_cohort(whole, fold, settings).cases["part"] for fold in range(5)})
    assert whole.facts.out_of_fold
    assert ((parts == "calibration").sum(axis=1) == 1).all()
    assert parts.isin(["calibration", "train", "validation"]).all(axis=None)
    assert ((parts == "validation").sum() == 6).all()


@pytest.mark.parametrize(
    ("task", "oversample"), [("classes", {"balance": True}), ("score", {"per_bin": 9, "blurry_swaps": 9})]
)
def test_nothing_of_a_fold_depends_on_the_patients_that_it_scores(task, oversample):
    whole, settings = folded(cohort(60, task), stratify=["label", "blur"], oversample=oversample)
    scored = whole.cases["fold"].isin([2, -1])
    changed = Cohort(whole.cases.copy(), whole.facts)
    changed.cases.loc[scored, ["label", "blur"]] = [7.0, 99.0]
    before, after = (fold_cohort(each, 2, settings) for each in (whole, changed))
    assert before.facts == after.facts
    assert before.cases[~scored].equals(after.cases[~scored])
    assert fold_cohort(whole, 1, settings).facts != fold_cohort(changed, 1, settings).facts


def test_marked_rows_that_enter_the_folds_are_counted_aloud():
    whole, _ = folded(cohort(30, split=["test"] * 10 + ["train"] * 50))
    assert whole.facts.notes[0].startswith("50 cases marked train were moved to calibration, because with folds")


def test_impossible_folds_name_their_cause():
    with pytest.raises(CoverslipError, match=r"4 patients are too few for split\.folds of 5"):
        folded(cohort(4), test=0)
    with pytest.raises(ValueError, match="set folds too"):
        SplitSettings(test=0)
