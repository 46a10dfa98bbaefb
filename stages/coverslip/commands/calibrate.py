"""Add guaranteed sets or intervals to any model's predictions."""

import argparse
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from coverslip.commands.prediction_table import (
    TABLE_METHODS,
    Predictions,
    add_shared_options,
    chosen_group,
    show,
)
from coverslip.conformal import Answers, Method, Rows, calibrate
from coverslip.conformal.rows import BY_CLASS, require_new_patients
from coverslip.core.errors import CoverslipError
from coverslip.formats.names import LABEL_SEPARATOR, are_numbers, require_one_spelling
from coverslip.formats.tables import csv_text

ROWS_AT_A_TIME = 50_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("calibration", type=Path, metavar="CAL.csv", help="labelled predictions for patients the model never saw")
    add("--apply", type=Path, required=True, metavar="NEW.csv", help="the predictions to print with their answers")
    add(
        "--method",
        choices=TABLE_METHODS,
        metavar="M",
        help="%(choices)s (default: rule_out with --positive, ordinal for numbered classes, "
        "cqr for quantiles, and otherwise icp)",
    )
    add_shared_options(parser)


def run(arguments: argparse.Namespace) -> None:
    known = Predictions.read_labelled(arguments.calibration, arguments)
    method = _method(known, arguments)
    calibration = calibrate(known.labelled_rows([method]), method)
    known = known.without_outputs(method)
    new = Predictions.read(arguments.apply, arguments)
    rows = new.new_rows(method, known)
    require_new_patients(known.patients, new.patients)
    if known.patients is not None and new.patients is not None:
        require_one_spelling([*known.patients, *new.patients], "patients")
    columns = _columns(calibration.predict(rows, arguments.alpha, arguments.delta), rows)
    if taken := [name for name in columns if name in new.table.headers]:
        raise CoverslipError(f"{arguments.apply} already has a column '{taken[0]}'; rename or remove it")
    answered = new.table.cells.rename(columns=new.table.headers).assign(**columns)
    for start in range(0, max(len(answered), 1), ROWS_AT_A_TIME):
        show(csv_text(answered.iloc[start : start + ROWS_AT_A_TIME], header=not start))


def _method(known: Predictions, arguments: argparse.Namespace) -> Method:
    method = known.method(arguments.method or _default_method(known))
    group = chosen_group(arguments)
    if arguments.positive and not method.rules_out:
        raise CoverslipError(f"--positive is for rule_out, and not for {arguments.method}")
    if method.group == BY_CLASS and group not in (None, BY_CLASS):
        raise CoverslipError(f"{arguments.method} already groups by the label; choose between it and --group {group}")
    return replace(method, group=group or method.group)


def _default_method(known: Predictions) -> str:
    if known.arguments.positive:
        return "rule_out"
    if known.classes:
        return "ordinal" if are_numbers(known.classes) else "icp"
    return "cqr" if "quantile_low" in known.table.headers else "icp"


def _columns(answers: Answers, rows: Rows) -> dict[str, list[str]]:
    if answers.cleared is not None:
        columns = {"cleared": np.where(answers.cleared, "true", "false").tolist()}
    elif answers.sets is None:
        columns = {"lower": _bounds(answers.lower), "upper": _bounds(answers.upper)}
    else:
        named = cache(lambda held: LABEL_SEPARATOR.join(compress(rows.classes, held)))  # few sets recur many times
        columns = {"set": [named(held.tobytes()) for held in answers.sets]}
    return columns | {"reason": answers.reasons.tolist()}


def _bounds(values: np.ndarray) -> list[str]:
    """Twelve digits hide the noise of floating point, and keep inside any label that has no more."""
    return [f"{value:.12g}" for value in values.tolist()]
