"""Check whether each method keeps its promise on any model's predictions."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from coverslip.cohort.units import reworded
from coverslip.commands.prediction_table import (
    TABLE_METHODS,
    Predictions,
    add_shared_options,
    chosen_group,
    note,
    show,
)
from coverslip.conformal import Method, Rows, audit, rehearse
from coverslip.conformal.assessment import audit_by_law
from coverslip.conformal.coverage import size_name
from coverslip.conformal.report import Report
from coverslip.conformal.rows import BY_CLASS
from coverslip.conformal.verdict import KEPT, explanation
from coverslip.core.errors import CoverslipError
from coverslip.formats.names import are_numbers, require_one_spelling

RESPLITS = 1000
FEWEST_RESPLITS = 40  # of which 95% can still be told from the rest
ROWS_IN_ALL_RESPLITS = 20_000_000  # for each method, which takes about half a second


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE.csv", help="labelled predictions; a split column may mark rows as test")
    add("--test", type=Path, metavar="TEST.csv", help="the test rows, where they lie in a table of their own")
    add("--json", action="store_true", help="print every figure as JSON")
    add(
        "--method",
        action="append",
        choices=TABLE_METHODS,
        metavar="M",
        help="%(choices)s; may be repeated (default: rule_out with --positive, and otherwise all that suit the table)",
    )
    add_shared_options(parser)


def run(arguments: argparse.Namespace) -> None:
    predictions = Predictions.read_labelled(arguments.table, arguments)
    group = chosen_group(arguments)
    names = arguments.method or (["rule_out"] if arguments.positive else [])
    asked = {name: _on_column(predictions.method(name), group) for name in names}
    rows = predictions.labelled_rows(asked.values())
    tested = predictions.splits == "test"
    methods = _with_mondrian(asked or _suitable(rows), group)
    if tested.all():
        raise CoverslipError(f"every usable row of {arguments.table} is a test row; mark some as calibration")
    test_rows = None
    if arguments.test:
        test_rows = _test_table(predictions, arguments).labelled_rows(asked.values(), like=predictions)
    elif tested.any():
        rows, test_rows = rows[~tested], rows[tested]
    del predictions  # a large table's text takes more memory than all that follows
    reports = _reports(rows, test_rows, methods, arguments.alpha, arguments.delta)
    if arguments.json:
        show(json.dumps(reports, indent=1, allow_nan=False) + "\n")
    else:
        counted = "rows" if rows.patients is None else "patients"
        by_measure = defaultdict[str, dict[str, Report]](dict)
        for name, method in methods.items():
            by_measure[size_name(method.view(rows))][name] = reports[name]
        blocks = [
            block
            for measure, alike in by_measure.items()
            for block in _describe(alike, measure, arguments.alpha, counted)
        ]
        show("\n\n".join(blocks) + "\n")


def _reports(
    rows: Rows, test_rows: Rows | None, methods: dict[str, Method], alpha: float, delta: float | None
) -> dict[str, Report]:
    count = len(rows) + (len(test_rows) if test_rows else 0)
    resplits = min(RESPLITS, max(FEWEST_RESPLITS, ROWS_IN_ALL_RESPLITS // count))
    if resplits < RESPLITS:
        note(f"{count:,} rows vary little from one split to the next, so there are {resplits} re-splits")
    if test_rows is None:
        reports = rehearse(rows, methods, alpha, delta, resplits)
        note("no split column marks rows as test, so these are means over random halves and there is no verdict")
        return reports
    return (audit if resplits == RESPLITS else audit_by_law)(rows, test_rows, methods, alpha, delta, resplits)


def _test_table(calibration: Predictions, arguments: argparse.Namespace) -> Predictions:
    if (calibration.splits == "test").any():
        raise CoverslipError(f"{arguments.table} marks test rows of its own; choose between them and --test")
    trained = Predictions.read(arguments.table, arguments).trained_patients
    test = Predictions.read_labelled(arguments.test, arguments, trained)
    if (test.splits == "calibration").any():
        raise CoverslipError(f"{arguments.test} marks rows as calibration; --test takes only test rows")
    if (calibration.patients is None) != (test.patients is None):
        raise CoverslipError(f"only one of {arguments.table} and {arguments.test} names its patients")
    if test.patients is not None:
        require_one_spelling([*calibration.patients, *test.patients], "patients")
    return test


def _on_column(method: Method, group: str | None) -> Method:
    """`mondrian_site --group hospital` says where the sites are."""
    return replace(method, group=group) if group and method.needs_group else method


def _suitable(rows: Rows) -> dict[str, Method]:
    return {
        name: method
        for name, method in TABLE_METHODS.items()
        if method.fits(rows)
        and not (method.needs_group or method.rules_out)
        and (name != "ordinal" or are_numbers(rows.classes))
    }


def _with_mondrian(methods: dict[str, Method], group: str | None) -> dict[str, Method]:
    if group is None:
        return methods
    return methods | {
        f"mondrian_{group}" if name == "icp" else f"{name}_by_{group}": replace(method, group=group)
        for name, method in methods.items()
        if method.group is None
    }


def _describe(reports: dict[str, Report], measure: str, alpha: float, counted: str) -> Iterator[str]:
    first = next(iter(reports.values()))
    whom = f"positive {counted}" if "missed_positive" in first else counted
    sizes = "{calibration} to calibrate, {test} to test".format(**first["patients"])
    yield f"Promised coverage: {1 - alpha:g}. {whom.capitalize()}: {sizes}."
    overall = [
        [name, *_figures(report, measure), _between(report["resplit"]), report.get("verdict") or ""]
        for name, report in reports.items()
    ]
    verdict = "verdict" if "verdict" in first else ""
    yield _aligned([["method", "coverage", "bounds", measure, "95% of re-splits", verdict], *overall])
    if doubts := [name for name, report in reports.items() if report.get("verdict", KEPT) != KEPT]:
        yield "\n".join(f"{name}: {explanation(reports[name], counted)}" for name in doubts)
    for column in first["by_group"]:
        yield _by_group(reports, column, measure, counted)
    if reasons := [f"{name}: {reason}" for name, report in reports.items() for reason in report["reasons"]]:
        yield reworded("\n".join(reasons), counted)


def _by_group(reports: dict[str, Report], column: str, measure: str, counted: str) -> str:
    lines = [
        [name, group, *_figures(figures, measure), str(figures["patients"])]
        for name, report in reports.items()
        for group, figures in report["by_group"][column].items()
    ]
    heading = "true class" if column == BY_CLASS else column
    return _aligned([["method", heading, "coverage", "bounds", measure, counted], *lines])


def _figures(report: Mapping[str, Any], measure: str) -> list[str]:
    return [_figure(report["coverage"]), _between(report), _figure(report[measure])]


def _between(report: Mapping[str, Any]) -> str:
    return "{coverage_low:.3f} to {coverage_high:.3f}".format(**report)


def _figure(value: Any) -> str:
    return "unbounded" if value is None else f"{value:.3f}" if value == 0 or value >= 0.01 else f"{value:.3g}"


def _aligned(lines: list[list[str]]) -> str:
    widths = [min(max(map(len, column)), 40) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
