import argparse
import json

import numpy as np
import pandas as pd
import pytest

from coverslip.commands import audit
from coverslip.core.errors import CoverslipError


@pytest.fixture
def run(tmp_path, capsys):
    def run(table, *options):
        table.to_csv(tmp_path / "table.csv", index=False)
        parser = argparse.ArgumentParser()
        audit.add_arguments(parser)
        audit.run(parser.parse_args([str(tmp_path / "table.csv"), *options]))
        return capsys.readouterr()

    return run


@pytest.fixture
def table():
    """Two hospitals, one of them four times harder. Both halves have the same errors."""
    errors = np.tile(np.repeat(np.linspace(0.01, 1, 100), 2), 2) * np.tile([1, 4], 200)
    split = np.repeat(["calibration", "test"], 200)
    return pd.DataFrame({"label": errors, "prediction": 0, "hospital": ["easy", "hard"] * 200, "split": split})


def test_a_group_adds_its_figures_and_the_mondrian_method(run, table):
    reports = json.loads(run(table, "--json", "--group", "hospital").out)
    assert {name: report["verdict"] for name, report in reports.items()} == {"icp": "kept", "mondrian_hospital": "kept"}
    assert reports["icp"]["by_group"]["hospital"]["hard"]["coverage"] == pytest.approx(0.81)
    assert reports["mondrian_hospital"]["fsc"] == pytest.approx(0.91)


def test_a_named_mondrian_method_takes_the_group_column(run, table):
    reports = json.loads(run(table, "--json", "--method", "mondrian_site", "--group", "hospital").out)
    assert {name: report["fsc"] for name, report in reports.items()} == {"mondrian_site": pytest.approx(0.91)}


def test_a_shifted_test_part_is_broken(run, table):
    table.loc[table.split == "test", "label"] *= 2
    assert run(table).out.splitlines()[3].endswith("broken")


def test_a_large_table_gets_fewer_resplits_and_the_same_figures_and_verdicts(run, table, monkeypatch):
    def figures(printed):
        return {
            key: value for key, value in json.loads(printed.out)["icp"].items() if key not in ("resplit", "p_value")
        }

    shifted = table.assign(label=table["label"] * np.where(table["split"] == "test", 2, 1))
    expected = [figures(run(each, "--json")) for each in (table, shifted)]
    monkeypatch.setattr(audit, "ROWS_IN_ALL_RESPLITS", 50 * len(table))
    printed = [run(each, "--json") for each in (table, shifted)]
    assert list(map(figures, printed)) == expected
    assert [each["verdict"] for each in expected] == ["kept", "broken"]
    assert "50 re-splits" in printed[0].err


def test_without_test_rows_there_is_no_verdict(run, table):
    printed = run(table.drop(columns="split"), "--json")
    report = json.loads(printed.out)["icp"]
    assert report["coverage"] == pytest.approx(0.9, abs=0.01)
    assert "verdict" not in report
    assert "no verdict" in printed.err


def test_training_rows_are_left_out_aloud_with_their_patients_other_rows(run, table):
    table["patient"] = range(400)
    seen = table[:30].assign(split=["train", "Validation"] * 15, label=0)
    printed = run(pd.concat([seen, table]), "--json")
    assert printed.out == run(table[30:], "--json").out
    assert "60 rows" in printed.err


def test_rows_are_not_called_patients(run, table):
    printed = run(table[::5].assign(MRN=range(80)), "--group", "hospital")
    assert "Rows: 40 to calibrate" in printed.out
    assert "test rows in hospital" in printed.out
    assert "may be too good" in printed.err


def test_the_class_that_fails_on_real_predictions_is_named(run, public_data):
    """Calibrated at one provider and tested at the other."""
    table = pd.read_csv(public_data / "grading/panda_predictions.csv")
    table["split"] = np.where(table["data_provider"] == "karolinska", "calibration", "test")
    report = json.loads(run(table, "--json", "--label", "isup_grade_x", "--method", "mondrian_class").out)
    assert report["mondrian_class"]["verdict"] == "broken"
    assert report["mondrian_class"]["lowest_group"] in report["mondrian_class"]["verdict_group"]


@pytest.mark.parametrize(("classes", "ordered"), [("01", True), ("ab", False)])
def test_methods_suit_the_classes(run, classes, ordered):
    first = np.linspace(0, 1, 40)
    table = pd.DataFrame({"label": list(classes) * 20, f"prob_{classes[0]}": first, f"prob_{classes[1]}": 1 - first})
    reports = json.loads(run(table, "--json").out)
    assert {"icp", "aps", "mondrian_class"} <= set(reports)
    assert ("ordinal" in reports) == ordered
    assert list(reports["icp"]["by_group"]["class"]) == list(classes)


@pytest.mark.parametrize("rows", [slice(200), slice(None)])
def test_a_blank_group_column_is_explained(run, table, rows):
    report = json.loads(run(table[rows].assign(hospital=""), "--json", "--group", "hospital").out)["mondrian_hospital"]
    assert (report["coverage"], report["mean_width"]) == (pytest.approx(1), None)
    assert report["reasons"] == ["the hospital is missing, so this is the full range"]


def test_too_few_patients_are_explained(run, table):
    printed = run(table[195:205]).out
    for words in ("unbounded", "too few patients to tell", "(5, and 9 are needed)"):
        assert words in printed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.assign(patient="a"), "patient 'a' is in both"),
        (lambda table: table.assign(patient=["P1"] * 200 + ["p1"] * 200), "'P1' and 'p1'"),
        (lambda table: table.assign(split="test"), "mark some as calibration"),
        (lambda table: table.assign(split="tset"), "row 2: split is 'tset'"),
        (lambda table: table[:1], "at least two patients"),
    ],
)
def test_mistakes_name_their_cause(run, table, change, cause):
    with pytest.raises(CoverslipError, match=cause):
        run(change(table))


def test_test_rows_may_lie_in_a_second_file(run, tmp_path):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame(generator.dirichlet([1, 1], 200), columns=["prob_no", "prob_yes"])
    rows = rows.assign(label=generator.choice(["no", "yes"], 200), patient=range(200))
    rows["split"] = ["train", *["calibration"] * 99, *["test"] * 100]
    rows.loc[199, "patient"] = 0
    rows[100:].iloc[:, ::-1].drop(columns="split").to_csv(tmp_path / "test.csv", index=False)
    second = ("--test", str(tmp_path / "test.csv"))
    assert run(rows[:100], "--json", *second).out == run(rows, "--json").out
    for first, words in [
        (rows, "test rows of its own"),
        (rows[:100].drop(columns="patient"), "only one"),
        (rows[:101].drop(columns="split"), "both"),
    ]:
        with pytest.raises(CoverslipError, match=words):
            run(first, *second)
