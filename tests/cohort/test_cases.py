import pandas as pd

from coverslip.cohort.cases import Cohort, Facts


def test_a_cohort_comes_back_as_it_was_saved(tmp_path):
    cases = pd.DataFrame(
        {
            "patient": ["007", "NA", ""],
            "label": [0.1 + 0.2, 1.0, 1e-300],
            "masks": [[], ['é,"a".png'], ["a|b.png", "c.png"]],
            "part": ["test", "train", "train"],
        }
    )
    Cohort(cases, Facts(task="é")).save(tmp_path)
    loaded = Cohort.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.cases, cases, check_exact=True)
    assert loaded.facts == Facts(task="é")
    assert loaded.part("train")["patient"].to_dict() == {0: "NA", 1: ""}
