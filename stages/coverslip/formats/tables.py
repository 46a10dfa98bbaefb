"""Tables as people save them, and as people open them."""

import csv
import io
import math
import re
import unicodedata
import zipfile
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from coverslip.core.errors import CoverslipError
from coverslip.formats.names import column_name, to_number

MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
HEADER_WITHIN = 100  # rows
CELLS_IN_CACHE = 4096
PATIENT_COLUMNS = ("patient", "patient_id", "patientid")
SEPARATORS = "\t,;|"  # a lone column gets the first, so its cells may hold the others

THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average):?")
FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
FORMULA_IN_COLUMN = re.compile(f"\0(?:{FORMULA.pattern})")

Row = list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # stripped text under normalised names, indexed by row number in the file
    headers: dict[str, str]  # each normalised name as it was written

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.headers]:
            raise CoverslipError(
                f"{self.path} has no column {_some(map(repr, missing))}; it has {_some(self.headers.values(), 30)}"
            )

    def is_filled(self, column: str) -> bool:
        return column in self.headers and bool((self.cells[column] != "").any())

    def patient_column(self, chosen: str | None = None) -> str | None:
        """The column that says whose row it is. One that is blank throughout says nothing."""
        return next(filter(self.is_filled, [chosen] if chosen else PATIENT_COLUMNS), None)

    def numbers(self, column: str) -> np.ndarray:
        """A column as floats, none of them NaN."""
        self.require(column)
        texts = self.cells[column]
        values = _as_numbers(np.asarray(texts).tolist())
        if np.isnan(values).any():
            raise self._mistake(texts[np.isnan(values)], "needs a number")
        if len(unsure := perhaps_thousands(texts)):
            raise self._mistake(
                unsure, "could mean decimals or thousands; write a decimal point and no thousands separator"
            )
        return values

    def _mistake(self, texts: pd.Series, cause: str) -> CoverslipError:
        rows = _some(f"row {row} ({repr(text[:40]) if text else 'blank'})" for row, text in texts.items())
        return CoverslipError(f"{self.path}, {rows}: column {self.headers[str(texts.name)]!r} {cause}")


def _as_numbers(texts: list[str]) -> np.ndarray:
    """`to_number` of each. Where Python reads them all as they stand, that is the same and several times quicker."""
    if "_" not in "".join(texts):
        with suppress(ValueError):
            return np.fromiter(map(float, texts), float, len(texts))
    return np.fromiter(map(to_number, texts), float, len(texts))


def read_table(path: Path, columns: Collection[str]) -> Table:
    """A CSV or .xlsx file. Its header is the first row with the most names that match the patterns in `columns`."""
    if not path.is_file():
        raise CoverslipError(f"{path}: no such file")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise CoverslipError(f"{path}: save it as .xlsx or .csv")
    _check_bytes(path, path.stat().st_size)
    read = _read_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _read_text
    return read(path, columns)


def csv_text(frame: pd.DataFrame, header: bool = True) -> str:
    """CSV in which no cell runs as a formula when a spreadsheet opens it."""
    safe = frame.apply(lambda column: column.map(_inert) if _could_run(column) else column)
    return safe.rename(columns=_inert).to_csv(index=False, header=header, lineterminator="\n")


def _could_run(column: pd.Series) -> bool:
    """One search of the whole column, which spares most columns a look at each cell."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    text = "\0" + "\0".join(map(str, np.asarray(column)))
    return "\r" in text or bool(FORMULA_IN_COLUMN.search(text))


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    runs = FORMULA.match(cell) and any(math.isnan(to_number(part)) for part in cell.split("|"))
    return ("'" if runs else "") + re.sub(r"\r\n?", "\n", cell)  # a lone \r is left unquoted, and starts a row


def _read_text(path: Path, columns: Collection[str]) -> Table:
    text = _as_seen(UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or "")
    top = text[: csv.field_size_limit()]
    readings = [csv.reader(io.StringIO(top, None), delimiter=each, skipinitialspace=True) for each in SEPARATORS]
    choice, start = _best_headers(path, readings, columns)[0]
    return _table(path, _text_rows(path, text, SEPARATORS[choice]), start, padded=False)


def _text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # a StringIO takes four bytes a character
    count = 0
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            count += 1
            yield row
    except csv.Error as error:
        raise CoverslipError(f"{path}, row {count + 1}: a quotation mark is stray or not closed ({error})") from None


def _read_workbook(path: Path, columns: Collection[str]) -> Table:
    import openpyxl

    def rows(sheet: openpyxl.worksheet._read_only.ReadOnlyWorksheet) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs state them wrongly
        return (["" if cell is None else _as_seen(str(cell)) for cell in row] for row in sheet.values)

    try:
        with zipfile.ZipFile(path) as archive:
            _check_bytes(path, sum(member.file_size for member in archive.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            (choice, start), *rivals = _best_headers(path, map(rows, sheets), columns)
            if others := {other for other, _ in rivals} - {choice}:
                titles = _some(repr(sheets[each].title) for each in sorted({choice, *others}))
                raise CoverslipError(f"{path}: the sheets {titles} could each be the table; hide or delete all but one")
            return _table(path, rows(sheets[choice]), start, padded=True)
    except CoverslipError:
        raise
    except Exception as error:  # openpyxl lets its zip and XML parsers' errors through
        raise CoverslipError(f"{path} is not a readable workbook ({error}); save it again as .xlsx or .csv") from None


def _as_seen(text: str) -> str:
    """Texts that look the same are the same, or one patient could become two."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").replace("\0", " ")


def _check_bytes(path: Path, count: int) -> None:
    if count > MAX_BYTES:
        raise CoverslipError(f"{path} holds more than the limit of {MAX_BYTES // 2**20} MiB for a table")


def _best_headers(path: Path, readings: Iterable[Iterable[Row]], columns: Collection[str]) -> list[tuple[int, int]]:
    """Each reading of a file (a separator or a sheet) and row, from 0, that has the most of `columns`. Best first."""

    def matches(row: Row) -> int:
        return sum(any(fnmatchcase(name, pattern) for pattern in columns) for name in map(column_name, row))

    candidates = [
        (-found, start, -len(row), choice)
        for choice, rows in enumerate(readings)
        for start, row in enumerate(islice(rows, HEADER_WITHIN))
        if (found := matches(row))
    ]
    if not candidates:
        raise CoverslipError(f"{path} has no header row with any of the columns {', '.join(columns)}")
    most = min(candidates)[0]
    return [(choice, start) for found, start, _, choice in sorted(candidates) if found == most]


def _table(path: Path, rows: Iterator[Row], start: int, padded: bool) -> Table:
    """The rows below the header. `padded` allows short ones: a workbook does not store a row's last empty cells."""
    header = [cell.strip() for cell in next(islice(rows, start, None))]
    named = {place: column_name(cell) for place, cell in enumerate(header) if cell}
    if twice := [name for name, count in Counter(named.values()).items() if count > 1]:
        raise CoverslipError(f"{path}, row {start + 1}: more than one column is named {_some(map(repr, twice))}")
    width = max(named) + 1
    header = header[:width]
    frame, problems = _body(path, rows, header, start, padded)
    if problems := problems + _summaries(frame, named):
        raise CoverslipError(f"{path}: {_some(problems)}")
    names = {
        place: named.get(place) or _stand_in(place, named)
        for place in frame
        if place in named or (frame[place] != "").any()
    }
    headers = {name: header[place] or name for place, name in names.items()}
    return Table(path, frame[list(names)].rename(columns=names), headers)


def _body(path: Path, rows: Iterator[Row], header: Row, start: int, padded: bool) -> tuple[pd.DataFrame, list[str]]:
    """The cells, indexed by row number in the file, and the problems."""
    width = len(header)
    columns = _Columns(width)
    numbers = array("q")
    problems = []
    for number, row in enumerate(islice(rows, MAX_ROWS), start + 2):
        cells = [*map(str.strip, row)]
        if not any(cells):
            continue
        if len(cells) != width:
            if any(cells[width:]) or (len(cells) < width and not padded):
                problems.append(f"row {number} has {len(cells)} cells where the header has {width}")
                continue
            cells = cells[:width] + [""] * (width - len(cells))
        if cells == header:
            problems.append(f"row {number} repeats the header")
            continue
        columns.add(cells)
        numbers.append(number)
    if next(rows, None) is not None:
        raise CoverslipError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
    return pd.DataFrame(dict(enumerate(columns.finished())), np.array(numbers), dtype=str, copy=False), problems


class _Columns:
    """Turns rows into columns whose cells lie together in memory, which makes each later pass several times quicker.

    Meanwhile they are held as joined text. No cell holds a NUL, as `_as_seen` has replaced those.
    """

    def __init__(self, width: int) -> None:
        self.joined: list[list[str]] = [[] for _ in range(width)]
        self.waiting: list[str] = []

    def add(self, cells: Row) -> None:
        self.waiting += cells
        if len(self.waiting) > CELLS_IN_CACHE:
            self._join()

    def finished(self) -> Iterator[np.ndarray]:
        self._join()
        for parts in self.joined:
            yield np.array("".join(parts).split("\0")[1:], object)
            parts.clear()

    def _join(self) -> None:
        for place, parts in enumerate(self.joined):
            parts.append("\0".join(["", *self.waiting[place :: len(self.joined)]]))
        self.waiting.clear()


def _stand_in(place: int, named: dict[int, str]) -> str:
    """A name for a column that has none. pandas and R write ids so."""
    name = f"column_{place + 1}"
    while name in named.values():
        name += "_"
    return name


def _summaries(body: pd.DataFrame, named: dict[int, str]) -> list[str]:
    """Rows that begin with a word such as Total, unless the table shows it to be a class or a group."""
    firsts = body[0]
    for place in body.columns[1:]:
        if not (blank := firsts == "").any():
            break
        firsts = firsts.mask(blank, body[place])
    words = firsts[firsts.str.fullmatch(SUMMARY)].to_dict()
    counts = Counter(words.values())

    def is_value(number: int, word: str) -> bool:
        column = named.get(list(body.loc[number]).index(word), "")
        repeats = (
            counts[word] > 1 and column not in ("image", *PATIENT_COLUMNS) and not word.casefold().startswith("sub")
        )
        labels_an_image = column == "label" and "image" in named.values()
        return repeats or labels_an_image or f"prob_{word.casefold()}" in named.values()

    return [
        f"row {number} ({word!r}) looks like a summary of the others; delete it"
        for number, word in words.items()
        if not is_value(number, word)
    ]


def perhaps_thousands(texts: pd.Series) -> pd.Series:
    """Cells like 1,234, unless the rest of the column shows decimal commas; then cells like 1.234."""
    if "," not in "".join(np.asarray(texts).tolist()):
        return texts[:0]
    comma = texts.str.contains(",")
    grouped = texts.str.fullmatch(THOUSANDS)
    return texts[grouped & (~comma if (comma & ~grouped).any() else comma)]


def _some(items: Iterable[str], most: int = 10) -> str:
    every = list(items)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")
