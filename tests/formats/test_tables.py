import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverslip.core.errors import CoverslipError
from coverslip.formats import tables
from coverslip.formats.tables import csv_text, read_table

CLEAN = "image,patient id,label\né.png,007,0.5\nb.png,7,0.25\nc.png,NA,1\n"
EUROPEAN = CLEAN.replace(",", ";").replace("0.", "0,")


@pytest.fixture
def read(tmp_path):
    def read(content, columns=("image", "label")):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t.csv", columns)

    return read


def assert_clean(table):
    assert list(table.cells) == ["image", "patient_id", "label"]
    assert table.cells["image"].tolist() == ["é.png", "b.png", "c.png"]
    assert table.cells["patient_id"].tolist() == ["007", "7", "NA"]
    assert table.numbers("label").tolist() == [0.5, 0.25, 1]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}").replace("007", "007\0"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        EUROPEAN.replace("\n", "\r\n").encode("windows-1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("image,patient id", '" IMAGE", "Patient-ID"'),
        CLEAN.replace("0.5", "50%").replace("0.25", "25 %"),
        "sep=;\nImage, score and patient list\n\n" + EUROPEAN,
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert_clean(read(content))


def test_a_workbook_is_read_from_the_sheet_with_the_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    rows = [["Title"], [], ["Image", "Patient ID", "Label"], ["é.png", "007", 0.5], ["b.png", 7, 0.25]]
    for row in [*rows, ["c.png", "NA", 1]]:
        sheet.append(row)
    book.save(tmp_path / "t.XLSX")
    table = read_table(tmp_path / "t.XLSX", ["image"])
    assert_clean(table)
    assert table.cells.index.tolist() == [4, 5, 6]
    assert table.headers["patient_id"] == "Patient ID"


def test_patterns_choose_the_separator_that_parts_them(read):
    assert list(read("prob_0;prob_1\n0,5;0,5\n", ["prob_*"]).cells) == ["prob_0", "prob_1"]


def test_a_lone_column_keeps_its_decimal_commas(read):
    assert read("label\n0,5\n1,250\n").numbers("label").tolist() == [0.5, 1.25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row with any of the columns image, label"),
        (b"\x89PNG\0\0\x81\xff", "no header row"),
        ("image,Image\n", "row 1: more than one column is named 'image'"),
        ("image,label\na\n\nb,0,5\n", "row 2 has 1 cells .* row 4 has 3 cells"),
        ("image,label\na,1\nimage,label\n", "row 3 repeats the header"),
        ('image,label\na,"1\nb,2\n', "row 2: a quotation mark"),
        ("image,score\n", "no column 'label'; it has image, score"),
        ("image,Label\na,\nb,nan\nc,1_0\nd,1\n", r"row 2 \(blank\), row 3 \('nan'\), row 4 \('1_0'\): column 'Label'"),
        ("image;label\na;1,234\nb;2\n", r"row 2 \('1,234'\).*decimals or thousands"),
        ("image;label\na;1.234\nb;2,5\n", r"row 2 \('1.234'\).*decimals or thousands"),
    ],
)
def test_a_mistake_names_its_row_and_cause(read, content, message):
    with pytest.raises(CoverslipError, match=message):
        read(content).numbers("label")


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", "not a readable workbook"), ("t.xls", "save it as")])
def test_an_unreadable_workbook_is_refused(tmp_path, name, message):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(CoverslipError, match=message):
        read_table(tmp_path / name, ["image"])


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_a_table_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 2)
    with pytest.raises(CoverslipError, match="limit"):
        read(CLEAN)


@given(st.floats(allow_nan=False))
def test_numbers_keep_every_digit(value):
    assert tables.to_number(repr(value)) == tables.to_number(repr(value).replace(".", ",")) == value


def test_formulas_are_neutralised_and_numbers_are_not():
    formulas, harmless = ["=1+1", "@x", "-1+A1", " +cmd|x", "\t=1"], ["-0.5", "-inf", "-1|0", "a=b"]
    frame = pd.DataFrame({"=name": [*formulas, *harmless, "a\r=1"], "value": -np.ones(10)})
    header, *rows = csv.reader(io.StringIO(csv_text(frame), newline=""))
    assert header == ["'=name", "value"]
    assert [text for text, _ in rows] == [*("'" + text for text in formulas), *harmless, "a\n=1"]
    assert {value for _, value in rows} == {"-1.0"}
    assert csv_text(frame[:0]) == "'=name,value\n"


@pytest.mark.parametrize("word", ["Total", "MEAN", "Grand total:"])
def test_a_summary_row_is_never_taken_for_a_case(read, word):
    with pytest.raises(CoverslipError, match=r"row 3 .* looks like a summary"):
        read(f"image,label\na.png,0.5\n{word},0.5\n")


@pytest.mark.parametrize("blank", ["", '""'])
def test_a_column_with_no_name_is_kept(read, blank):
    table = read("".join(f"{row or blank},{line}\n" for row, line in enumerate(CLEAN.splitlines())))
    assert table.cells.pop("column_1").tolist() == ["1", "2", "3"]
    assert_clean(table)


@pytest.mark.parametrize("state", ["hidden", "veryHidden", "visible"])
def test_only_one_visible_sheet_can_be_the_table(tmp_path, state):
    book = openpyxl.Workbook()
    for sheet, label in ((book.active, 1), (book.create_sheet("Final"), 2)):
        sheet.append(["image", "label"])
        sheet.append(["a.png", label])
    book.worksheets[0].sheet_state = state
    book.save(tmp_path / "t.xlsx")
    if state == "visible":
        with pytest.raises(CoverslipError, match="'Sheet', 'Final' could each be the table"):
            read_table(tmp_path / "t.xlsx", ["image", "label"])
    else:
        assert read_table(tmp_path / "t.xlsx", ["image", "label"]).numbers("label").tolist() == [2]


@pytest.mark.parametrize(
    "content",
    [
        "label,prob_poor,prob_average\npoor,0.6,0.4\naverage,0.2,0.8\n",
        "label,image\npoor,a.png\nAverage,b.png\n",
        "risk,label\naverage,1\naverage,2\n",
    ],
)
def test_a_class_or_group_may_be_called_average(read, content):
    assert len(read(content).cells) == 2
