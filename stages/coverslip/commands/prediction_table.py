"""What `calibrate` and `audit` share: their options, and reading any model's predictions from a table."""

import argparse
import glob
import math
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from coverslip.conformal import METHODS, Method, Rows
from coverslip.conformal.rows import BY_CLASS, BadRowsError, coded
from coverslip.core.errors import CoverslipError
from coverslip.formats.names import (
    LABEL_SEPARATOR,
    SPLITS,
    among_classes,
    are_numbers,
    class_key,
    column_name,
    require_one_spelling,
    to_number,
)
from coverslip.formats.tables import Table, read_table

TABLE_METHODS = {name: method for name, method in METHODS.items() if method.score != "risk"}
ESTIMATES = ("prediction", "quantile_low", "quantile_high")
NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null")


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--alpha", type=float, default=0.1, metavar="A", help="the share of answers that may miss (default: 0.1)")
    add("--delta", type=float, metavar="D", help="also hold for all but this share of calibration sets")
    add("--label", type=column_name, default="label", metavar="COLUMN", help="the truth (default: label)")
    add(
        "--probabilities",
        type=_class_and_column,
        nargs="+",
        default=[],
        metavar="CLASS=COLUMN",
        help="each class's column, or just the column where it is named as its class (default: prob_<class>)",
    )
    add("--skip-unlabelled", action="store_true", help="leave out the rows whose label is blank or NA")
    add("--patient", type=column_name, metavar="COLUMN", help="whose row it is (default: patient or patient_id)")
    add("--group", type=column_name, metavar="COLUMN", help="a threshold for each value; 'class' means the label")
    add("--positive", nargs="+", default=[], metavar="LABEL", help="the classes that rule_out must not clear")
    add("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the values a label can take (default: any)")


def _class_and_column(text: str) -> tuple[str, str]:
    name, _, column = text.partition("=")
    return name.strip(), column_name(column or name)


def chosen_group(arguments: argparse.Namespace) -> str | None:
    return BY_CLASS if arguments.group == arguments.label else arguments.group


def show(result: str) -> None:
    """In UTF-8 whatever the locale, because the result is often sent to a file."""
    remaining = memoryview(result.encode())
    while remaining:  # an unbuffered stream may take only a part, and fails at the next attempt
        remaining = remaining[sys.stdout.buffer.write(remaining) :]
    sys.stdout.buffer.flush()


def note(text: str) -> None:
    """Standard output holds only the result."""
    print(f"note: {text}", file=sys.stderr)


@dataclass(frozen=True)
class Predictions:
    """A table of one model's outputs, read as the options say."""

    table: Table
    arguments: argparse.Namespace
    patient_column: str | None

    @classmethod
    def read(cls, path: Path, arguments: argparse.Namespace) -> Self:
        named = [column for _, column in arguments.probabilities]
        table = read_table(path, ["prob_*", *ESTIMATES, arguments.label, *map(glob.escape, named)])
        table.require(*named)
        return cls(table, arguments, table.patient_column(arguments.patient))

    @classmethod
    def read_labelled(cls, path: Path, arguments: argparse.Namespace, trained: Collection[str] = ()) -> Self:
        """Only the rows that the model has not seen: the others would make every answer too narrow.

        `trained` are the patients whom another table marks as training or validation.
        """
        every = cls.read(path, arguments)
        every.table.require(arguments.label, *filter(None, [arguments.patient]))
        if arguments.group == BY_CLASS != arguments.label and BY_CLASS in every.table.headers:
            raise CoverslipError(f"--group {BY_CLASS} means the label; to group by that column of {path}, rename it")
        seen = np.isin(every.splits, ["train", "validation"])
        if every.patients is None:
            note(
                "no column names the patients, so rows are counted. "
                "If rows share a patient, the figures may be too good: give --patient COLUMN"
            )
        else:
            require_one_spelling(every.patients, f"patients in {path}")
            seen |= every.table.cells[every.patient_column].isin({*every.trained_patients, *trained}).to_numpy()
        if seen.any():
            note(f"{seen.sum()} rows of {path} are training or validation rows, or their patients', and are not used")
        usable = every[~seen]._with_labels()
        if usable.table.cells.empty:
            raise CoverslipError(f"{path} has no rows to calibrate on")
        return usable

    def _with_labels(self) -> Self:
        labels = self.table.cells[self.arguments.label]
        classes = [name.casefold() for name in self.classes]
        unlabelled = labels.str.casefold().isin([word for word in NO_LABEL if word not in classes]).to_numpy()
        if not unlabelled.any():
            return self
        if not self.arguments.skip_unlabelled:
            raise CoverslipError(
                f"{self._where(int(unlabelled.argmax()))}: its label is blank or NA; "
                "give --skip-unlabelled to leave such rows out"
            )
        note(f"{unlabelled.sum()} rows of {self.table.path} have no label, and are not used")
        return self[~unlabelled]

    def __getitem__(self, which: np.ndarray) -> Self:
        return self if which.all() else replace(self, table=replace(self.table, cells=self.table.cells[which]))

    def without_outputs(self, method: Method) -> Self:
        """Only the patients and groups, which new rows are compared with: two large tables need not both be held."""
        kept = self.table.cells.columns.intersection([self.patient_column, chosen_group(self.arguments), method.group])
        return replace(self, table=replace(self.table, cells=self.table.cells[kept].copy()))

    @property
    def splits(self) -> np.ndarray:
        if "split" not in self.table.headers:
            return np.full(len(self.table.cells), "")
        splits = self.table.cells["split"].str.casefold().map(SPLITS | {"": ""})
        self._require_known("split", splits.notna().to_numpy(), "train, validation, calibration or test")
        return splits.to_numpy()

    @property
    def patients(self) -> Any:
        return self.table.cells[self.patient_column].to_numpy() if self.patient_column else None

    @property
    def trained_patients(self) -> set[str]:
        if self.patients is None:
            return set()
        return set(self.patients[np.isin(self.splits, ["train", "validation"])]) - {""}

    @property
    def classes(self) -> dict[str, str]:
        """Each class's name, as its header spells it, and its column. Numbers are put in order."""
        pairs = self.arguments.probabilities or [
            (re.sub(r"(?i)^prob(_|[\s-]+)", "", header).strip(), column)
            for column, header in self.table.headers.items()
            if column.startswith("prob_")
        ]
        names = [name for name, _ in pairs]
        if len(set(map(class_key, names))) < len(names) or any(not name or LABEL_SEPARATOR in name for name in names):
            raise CoverslipError(
                f"{self.table.path}: each prob_ column must name a different class, with no {LABEL_SEPARATOR} in it"
            )
        classes = dict(pairs)
        return {name: classes[name] for name in sorted(names, key=to_number)} if are_numbers(names) else classes

    def method(self, name: str) -> Method:
        """The method of that name, with the positive classes where it rules out."""
        method = TABLE_METHODS[name]
        if not method.rules_out:
            return method
        if not self.arguments.positive:
            raise CoverslipError(f"{name} needs the classes that mean disease: give --positive")
        return replace(method, positive=tuple(among_classes(self.arguments.positive, self.classes, "--positive")))

    def labelled_rows(self, methods: Collection[Method], like: Self | None = None) -> Rows:
        like = like or self
        return self._rows(methods, like, labels=self._labels(like), patients=self.patients)

    def new_rows(self, method: Method, calibration: Self) -> Rows:
        """With the outputs that `calibration` has, in its order, so that both are scored alike."""
        return self._rows([method], calibration)

    def _rows(self, methods: Collection[Method], like: Self, **truth: Any) -> Rows:
        named = [chosen_group(self.arguments), *(method.group for method in methods)]
        columns = [name for name in dict.fromkeys(named) if name and name != BY_CLASS]
        self.table.require(*columns)
        outputs = self._outputs(like)
        groups = {name: self._groups(name, like) for name in columns}
        try:
            return Rows(**outputs, **truth, groups=groups)
        except BadRowsError as error:
            raise CoverslipError(f"{self._where(error.first)}: {error.cause}") from None
        except CoverslipError as error:
            raise CoverslipError(f"{self.table.path}: {error}") from None

    def _groups(self, column: str, like: Self) -> list[str]:
        """North and north are one group, spelt as `like` first has it."""
        spellings = {text.casefold(): text for text in reversed(like.table.cells[column].unique().tolist())}
        return [spellings.get(text.casefold(), text) for text in self.table.cells[column].tolist()]

    def _outputs(self, like: Self) -> dict[str, Any]:
        if like.classes:
            if self.arguments.range:
                raise CoverslipError(f"--range is for intervals, but {like.table.path} holds class probabilities")
            return {"probabilities": self._probabilities(like), "classes": tuple(like.classes)}
        estimates = {name: self.table.numbers(name) for name in ESTIMATES if name in like.table.headers}
        if not estimates:
            raise CoverslipError(
                f"{self.table.path} needs the columns prob_<class>, or prediction, or quantile_low and quantile_high; "
                "--probabilities names other columns"
            )
        return {**estimates, "limits": tuple(self.arguments.range or (-math.inf, math.inf))}

    def _probabilities(self, like: Self) -> np.ndarray:
        columns = {class_key(name): column for name, column in self.classes.items()}
        if columns.keys() != set(map(class_key, like.classes)):
            raise CoverslipError(
                f"{self.table.path} has prob_ columns for the classes {list(self.classes)}, "
                f"but {like.table.path} has them for {list(like.classes)}; both must come from one model"
            )
        return np.column_stack([self.table.numbers(columns[class_key(name)]) for name in like.classes])

    def _labels(self, like: Self) -> np.ndarray:
        if not like.classes:
            return self.table.numbers(self.arguments.label)
        indices = {class_key(name): index for index, name in enumerate(like.classes)}
        texts, codes = coded(self.table.cells[self.arguments.label].tolist())
        labels = np.array([indices.get(class_key(text), -1) for text in texts])[codes]
        self._require_known(self.arguments.label, labels >= 0, f"a class with a prob_ column {list(like.classes)}")
        return labels

    def _require_known(self, column: str, known: np.ndarray, expected: str) -> None:
        if not known.all():
            first = int(known.argmin())
            found = self.table.cells[column].iloc[first]
            raise CoverslipError(f"{self._where(first)}: {self.table.headers[column]} is {found!r}, not {expected}")

    def _where(self, index: int) -> str:
        return f"{self.table.path}, row {self.table.cells.index[index]}"
