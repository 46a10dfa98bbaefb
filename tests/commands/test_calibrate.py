import argparse
import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import pytest

from coverslip.commands import calibrate
from coverslip.core.errors import CoverslipError

VALUES = "label,prediction\n" + "0.3,0.1\n" * 9
GRADES = "label,prob_2,prob_10,prob_1\n" + "2,0.3,0.7,0\n" * 9


@pytest.fixture
def answer(tmp_path, capsys):
    def run(known, new, *options):
        for name, text in {"cal.csv": known, "new.csv": new}.items():
            (tmp_path / name).write_text(text)
        parser = argparse.ArgumentParser()
        calibrate.add_arguments(parser)
        calibrate.run(parser.parse_args([str(tmp_path / "cal.csv"), "--apply", str(tmp_path / "new.csv"), *options]))
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    return run


def test_intervals_follow_the_users_own_columns(answer):
    assert answer(VALUES, "Case ID,prediction\n007,0.10\n") == [
        {"Case ID": "007", "prediction": "0.10", "lower": "-0.1", "upper": "0.3", "reason": ""}
    ]


def test_a_long_table_comes_out_whole_and_in_order(answer, monkeypatch):
    monkeypatch.setattr(calibrate, "ROWS_AT_A_TIME", 1000)
    rows = [(str(row), "0.5", "=1+1" if row == 2500 else "") for row in range(3000)]
    answered = answer(VALUES, "id,prediction,note\n" + "".join(",".join(row) + "\n" for row in rows))
    assert [(row["id"], row["note"]) for row in answered] == [(case, note and f"'{note}") for case, _, note in rows]


@pytest.mark.parametrize(("options", "bounds"), [((), ("-inf", "inf")), (("--range", "0", "1"), ("0", "1"))])
def test_eight_patients_get_the_full_range(answer, options, bounds):
    known = "label,prediction,patient\n" + "".join(f"0.3,0.1,p{row // 3}\n" for row in range(24))
    [row] = answer(known, "prediction\n0.5\n", *options)
    assert (row["lower"], row["upper"]) == bounds
    assert "(8, and 9 are needed)" in row["reason"]


@pytest.mark.parametrize(("options", "expected"), [((), "1|2|10"), (("--method", "icp"), "1|10")])
def test_numbered_classes_are_ordered_and_get_no_gaps(answer, options, expected):
    [row] = answer(GRADES.replace("\n2,", "\n2.0,"), "prob_10,prob_1.0,prob_2,prediction\n0.5,0.4,0.1,10\n", *options)
    assert row["set"] == expected


def test_named_classes_keep_their_spelling_and_order(answer):
    known = "Truth,prob_Low Grade,prob_benign,prob_HIGH\n" + "low grade,0.3,0.7,0\n" * 9
    [row] = answer(known, "prob_high,prob_benign,prob_low_grade\n0.5,0.1,0.4\n", "--label", "Truth")
    assert row["set"] == "Low Grade|HIGH"


def test_quantiles_get_cqr_even_when_crossed(answer):
    known = "label,prediction,quantile_low,quantile_high\n" + "5,0,1,4\n" * 9
    [row] = answer(known, "prediction,quantile_low,quantile_high\n0,20,10\n")
    assert (row["lower"], row["upper"]) == ("9", "21")


def test_small_and_unseen_groups_are_no_error(answer):
    known = "label,prediction,Scanner\n" + "1,0,a\n" * 9 + "1,0,b\n"
    rows = answer(known, "prediction,scanner\n0,A\n0,b\n0,c\n0,\n", "--group", "Scanner")
    assert [row["upper"] for row in rows] == ["1", "inf", "inf", "inf"]
    for row, cause in zip(rows, ["^$", "too few", "not seen", "missing"], strict=True):
        assert re.search(cause, row["reason"])


@pytest.mark.parametrize("options", [("--group", "class"), ("--group", "label"), ("--method", "mondrian_class")])
def test_grouping_by_label(answer, options):
    [row] = answer(GRADES, "prob_1,prob_2,prob_10\n0,1,0\n", *options)
    assert row["set"] == "1|2|10"
    assert "class '1', '10'" in row["reason"]


def test_a_patient_id_column_names_the_patients(answer):
    [row] = answer("label,prediction,Patient ID\n" + "1,0,a\n" * 20, "prediction\n0\n")
    assert "(1, and 9 are needed)" in row["reason"]


def test_alpha_and_delta(answer):
    known = "label,prediction\n" + "".join(f"{rank},0\n" for rank in range(1, 901))
    options = [(), ("--alpha", "0.5"), ("--delta", "0.05")]
    assert [answer(known, "prediction\n0\n", *each)[0]["upper"] for each in options] == ["811", "451", "826"]


def test_training_rows_do_not_calibrate(answer):
    known = "label,prediction,split\n" + "1,0,calibration\n" * 9 + "0,0,Train\n" * 90 + ",,validation\n"
    assert answer(known, "prediction\n0\n")[0]["upper"] == "1"


def test_text_stays_text_and_no_rows_is_no_error(answer):
    assert answer(VALUES, "name,prediction\n=1+1,0\n")[0]["name"] == "'=1+1"
    assert answer(GRADES, "prob_1,prob_2,prob_10\n") == []


@pytest.mark.parametrize(
    ("known", "new", "options", "cause"),
    [
        (GRADES + "\n2,0.3,0.3,0\n", GRADES, (), "cal.csv, row 12: the probabilities do not sum to 1"),
        (GRADES, GRADES + "2,NaN,1,0\n", (), "new.csv, row 11.*prob_2"),
        (GRADES + "3,0,1,0\n", GRADES, (), "row 11: label is '3', not a class"),
        (GRADES, "prob_1,prob_2\n0,1\n", (), "one model"),
        (GRADES, "prob_1,prob_1.0\n0,1\n", (), "different class"),
        (GRADES, GRADES, ("--range", "0", "1"), "intervals"),
        (GRADES, GRADES, ("--method", "cqr"), "quantiles"),
        (GRADES, GRADES, ("--method", "mondrian_class", "--group", "site"), "already groups"),
        (GRADES, "prob_1,prob_2,prob_10,Set\n0,1,0,x\n", (), "already has a column 'set'"),
        (VALUES, "prediction,reason\n0,x\n", (), "already has a column 'reason'"),
        (VALUES, VALUES, ("--patient", "who"), "no column 'who'"),
        (VALUES, VALUES, ("--method", "mondrian_site"), "no column 'site'"),
        (VALUES, VALUES, ("--range", "1", "2"), "row 2: the label is outside"),
        (VALUES, VALUES, ("--alpha", "90"), "alpha"),
        ("label,prediction\n", VALUES, (), "no rows"),
        ("label,score\n1,1\n", VALUES, (), "prob_<class>"),
        ("label,prediction,class\n1,1,a\n", VALUES, ("--group", "class"), "rename it"),
        ("label,prediction,patient\n1,1,a\n", "prediction,patient\n1,a\n", (), "patient 'a' is in both"),
        ("label,prediction,patient\n1,1,\n1,1,a\n", VALUES, (), "row 2: the patient is missing"),
        ("label,prediction,patient\n1,1,a\n1,1,a\n", VALUES, ("--delta", "0.1"), "one row a patient"),
    ],
)
def test_mistakes_name_their_cause(answer, known, new, options, cause):
    with pytest.raises(CoverslipError, match=cause):
        answer(known, new, *options)


def test_the_command_prints_only_csv_and_imports_nothing_slow(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("label,prediction,MRN\n1,0,a\n")
    script = "from coverslip.commands.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, "calibrate", table, "--apply", table]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("label,prediction,MRN,lower,upper,reason\n1,0,a,-inf,inf,")
    assert "--patient COLUMN" in done.stderr
    assert not re.search(r"\| +(torch|scipy|sklearn|dvc)$", done.stderr, re.MULTILINE)


def test_the_manuals_examples_print_what_it_shows(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/any-model.md").read_text()
    examples = re.findall(r"```(sh|python)\n(.*?)```\n(?:\n```text\n(.*?)```)?", manual, re.DOTALL)
    assert len(examples) >= 4
    for language, code, shown in examples:
        if language == "sh":
            command = [Path(sys.executable).with_name("coverslip"), *code.split()[1:]]
        else:
            command = [sys.executable, "-c", code]
        printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        assert printed.startswith(shown.removesuffix("...\n"))


def test_ids_in_a_column_with_no_name_come_out_with_their_answers(answer):
    rows = answer(VALUES, ",prediction\ncase-A,0.4\ncase-B,0.7\n")
    assert [(row["column_1"], row["upper"]) for row in rows] == [("case-A", "0.6"), ("case-B", "0.9")]


@pytest.mark.parametrize(("columns", "named"), [("p2,p10,p1", "2=p2 10=P10 1=p1"), ("2,10,1", "1 2 10")])
def test_probability_columns_may_have_any_names(answer, columns, named):
    renamed = GRADES.replace("prob_2,prob_10,prob_1", columns)
    found = answer(renamed, renamed, "--probabilities", *named.split())
    assert [row["set"] for row in found] == [row["set"] for row in answer(GRADES, GRADES)]


@pytest.mark.parametrize("label", ["", "NA", "NaN"])
def test_rows_with_no_label_are_left_out_only_on_request(answer, label):
    known, new = VALUES + f"{label},9\n", "prediction\n0.4\n"
    with pytest.raises(CoverslipError, match=r"row 11.*--skip-unlabelled"):
        answer(known, new)
    assert answer(known, new, "--skip-unlabelled") == answer(VALUES, new)


def test_output_that_does_not_fit_on_the_disk_is_an_error(tmp_path):
    (tmp_path / "cal.csv").write_text(VALUES + "0.3,0.1\n" * 500)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))"
    code = f"import sys; sys.path[:0] = {sys.path}; {limit}; from coverslip.commands.main import main; main()"
    with (tmp_path / "out.csv").open("wb") as out:
        command = [sys.executable, "-Buc", code, "calibrate", "cal.csv", "--apply", "cal.csv"]
        done = subprocess.run(command, cwd=tmp_path, stdout=out, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "error: [Errno 27]" in done.stderr
