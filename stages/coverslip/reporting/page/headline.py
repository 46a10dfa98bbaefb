"""The report's first sentence, and its colour."""

from typing import NamedTuple

from coverslip.conformal.verdict import BROKEN, KEPT
from coverslip.evaluation.details import MethodDetails


class Headline(NamedTuple):
    tone: str
    text: str


def tone(report: MethodDetails) -> str:
    """Green is for a promise that was kept with answers worth having."""
    if report["verdict"] == BROKEN:
        return "broken"
    return "kept" if report["verdict"] == KEPT and report["beats_baseline"] else "unsure"


def headline(models: dict[str, dict[str, MethodDetails]], counted: str) -> Headline:
    """Over every method of every model."""
    reports = {f"{model} with {name}": report for model, methods in models.items() for name, report in methods.items()}
    if broken := [_with_group(name, report) for name, report in reports.items() if report["verdict"] == BROKEN]:
        return Headline("broken", f"The promise was broken by {'; '.join(broken)}.")
    kept = sum(report["verdict"] == KEPT for report in reports.values())
    if all(report["verdict"] is None for report in reports.values()):
        text = "There is no verdict, because there is no test part."
    elif kept == len(reports):
        text = "The promise was kept by every method."
    elif kept:
        text = f"{kept} of {len(reports)} guarantees were kept; the rest had too few {counted} to tell."
    else:
        text = f"There are too few {counted} to tell whether the promise was kept."
    worthless = sum(not report["beats_baseline"] for report in reports.values())
    if worthless:
        which = "The answers" if worthless == len(reports) else f"The answers of {worthless} of {len(reports)}"
        text += f" {which} are not shown to be better than ignoring the image."
    return Headline("kept" if kept == len(reports) and not worthless else "unsure", text)


def _with_group(name: str, report: MethodDetails) -> str:
    return f"{name}, in {report['verdict_group']}" if report["verdict_group"] else name
