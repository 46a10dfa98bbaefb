"""The model card."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from coverslip.cohort.cases import ModelFacts
from coverslip.cohort.units import caveat
from coverslip.config.split import PARTS
from coverslip.conformal.rows import BY_CLASS
from coverslip.conformal.verdict import explanation
from coverslip.evaluation.details import Details
from coverslip.reporting import words
from coverslip.reporting.glossary import OF_A_MODEL, method_in_words, method_term, term
from coverslip.reporting.stamp import Stamp
from coverslip.serving.folder import Model
from coverslip.tasks import task_named

RECALIBRATED = (
    "This model was recalibrated, and the new calibration has not been checked on a test part. "
    "The original model's card describes its training. `coverslip evaluate` checks it on another cohort."
)
WITHHELD = "Nothing that is made from the training cases is given here, not even their number."


class Evidence(NamedTuple):
    """What the pipeline knows of a model beyond its tracked metrics."""

    cases: pd.DataFrame  # those that trained, chose, calibrated or tested it
    details: Details
    stamp: Stamp


def model_card(model: Model, metrics: dict[str, Any] | None, evidence: Evidence | None = None) -> str:
    """`metrics` are the model's tracked ones, or None where this calibration has had no test part."""
    paragraphs = [
        f"# {words.plain_markdown(model.title)} model",
        f"**{words.SYNTHETIC}**" if model.facts.synthetic else "",
        "For research, not for diagnosis.",
        _description(model, evidence.stamp if evidence else Stamp.today()),
        words.MEAN_GRADE if model.training.get("single_grade") == "mean" else "",
        "```sh\ncoverslip predict THIS_FOLDER FILES_OR_FOLDERS --out DIR\n```",
        *_promise(model),
        *_privacy(model),
        *(_cohort(model, evidence.cases) if evidence else []),
        "## How it did",
        *(_results(model, metrics, evidence.details if evidence else None) if metrics else [RECALIBRATED]),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def input_in_words(model: Model) -> str:
    if model.facts.features:
        return _features_in_words(model.facts)
    pixels = model.settings.image.pixels
    if tiles := model.facts.tiles:
        return (
            f"a whole slide, of which {tiles.per_side**2} tiles of {tiles.tile_px} px at "
            f"{tiles.microns_per_pixel:g} µm a pixel make a mosaic that is resized to {pixels} px"
        )
    return f"an image, which is resized to {pixels} px{' and made grey' if model.settings.image.grey else ''}"


def _features_in_words(facts: ModelFacts) -> str:
    if not (facts.encoder and facts.features):
        return f"a file that holds, for each tile, {facts.features}"
    encoder = facts.encoder
    seen = f"an image, which is resized to {encoder.pixels} px"
    if facts.tiles:
        tiles = f"tiles of {encoder.pixels} px at {encoder.microns_per_pixel:g} µm a pixel"
        seen = f"a whole slide, with all its tissue in {tiles}"
    return (
        f"{seen}, through the frozen encoder {encoder.name}. Its weights are not in this folder; their SHA-256 is "
        f"{facts.features.sha256}"
    )


def _description(model: Model, stamp: Stamp) -> str:
    facts = model.facts
    network = model.settings.network.name
    entries = {
        "Input": input_in_words(model),
        "Classes": ", ".join(facts.classes),
        "Positive classes": ", ".join(model.guarantees.positive),
        "Range of the score": "{:g} to {:g}".format(*facts.range) if facts.range else "",
        "Unit of the score": facts.label_unit,
        "Network": f"the average of {len(model.networks)} of {network}" if len(model.networks) > 1 else network,
        "Date": stamp.day,
    }
    return "\n".join(f"- **{name}:** {words.plain_markdown(text)}" for name, text in entries.items() if text)


def _is_private(model: Model) -> bool:
    return "epsilon" in model.training


def _promise(model: Model) -> list[str]:
    facts = model.facts
    guarantees = model.guarantees
    calibration_also_trained = _is_private(model) and facts.folds
    calibrated = "those" if calibration_also_trained else f"the {guarantees.reference.patients.sum():.0f}"
    methods = [[name, method_in_words(method, bool(facts.classes))] for name, method in guarantees.methods.items()]
    return [
        "## Promise",
        words.plain_markdown(" ".join(words.promises(facts, guarantees))),
        f"That assumes new {facts.counted} like {calibrated} in calibration. It is an average, and no statement about "
        "one case. At another hospital, or where many cases are flagged as unfamiliar, run `coverslip recalibrate`. "
        f"That flag is raised on up to {words.percent(guarantees.reference.level)} of familiar cases.",
        words.MEASURED if facts.folds else "",
        caveat(facts.counted),
        "\n".join(f"- Forfeited: {cost}" for cost in words.forfeits(facts, guarantees.methods.values())),
        words.markdown_rows(["Method (the first is the default)", "What it does"], methods),
    ]


def _privacy(model: Model) -> list[str]:
    if not _is_private(model):
        return []
    return ["## Privacy", f"{words.plain_markdown(words.privacy(model.training))} {WITHHELD}"]


def _cohort(model: Model, cases: pd.DataFrame) -> list[str]:
    parts = list(PARTS)
    if _is_private(model):
        parts = ["test"] if model.facts.folds else ["calibration", "test"]
    units = cases.groupby("part")["unit"]
    sizes = pd.DataFrame({"cases": units.size(), "units": units.nunique()})
    rows = [
        [words.part_name(part, model.facts), *map("{:,}".format, sizes.loc[part])]
        for part in parts
        if part in sizes.index
    ]
    return ["## Cohort", words.markdown_rows(["Part", "Cases", model.facts.counted.capitalize()], rows)] if rows else []


def _results(model: Model, metrics: dict[str, Any], details: Details | None) -> list[str]:
    methods = {name: report for name, report in metrics.items() if isinstance(report, dict)}
    out_of_fold = next(iter(methods.values()))["verdict"] is None
    if out_of_fold and _is_private(model):
        return ["There is no test part, and out-of-fold figures would be made from the training cases."]
    counted = metrics["counted"]
    main = task_named(model.facts.task).main
    resampled = f" In brackets are 95% intervals from resampling {counted}." if details else ""
    return [
        f"{'Out of fold' if out_of_fold else 'On the test part'}, it is {words.worth(main, metrics)}.{resampled}",
        _metric_table(metrics, details["intervals"] if details else {}),
        _method_table(methods, counted),
        *([_class_table(details, counted)] if details and details["by_class"] else []),
    ]


def _metric_table(metrics: dict[str, Any], intervals: Mapping[str, list[float]]) -> str:
    rows = [
        [term(name).label, words.with_interval(value, *intervals.get(name, (None, None))), term(name).explained]
        for name, value in metrics.items()
        if name in OF_A_MODEL
    ]
    return words.markdown_rows(["Metric", "Value", "Meaning"], rows)


def _method_table(methods: dict[str, dict[str, Any]], counted: str) -> str:
    rows = []
    for name, report in methods.items():
        size = words.size_of(report)
        verdict = explanation(report, counted) + ("" if report["beats_baseline"] else f"; {words.NOT_BETTER}")
        rows.append([name, verdict, _coverage(report), f"{method_term(size).label} {words.shown(report[size])}"])
    return words.markdown_rows(["Method", "Verdict", "Coverage (one-sided 95% bounds)", "Answers"], rows)


def _class_table(details: Details, counted: str) -> str:
    by_class = {name: report["by_group"].get(BY_CLASS, {}) for name, report in details["methods"].items()}
    method = next((name for name, groups in by_class.items() if groups), None)
    header = ["True label", "Predicted rightly"]
    rows = [[name, words.with_interval(*recall)] for name, recall in details["by_class"].items()]
    if method:
        header += [f"Coverage by {method}", f"Tested {counted}"]
        for row in rows:
            group = by_class[method].get(row[0])
            row += [_coverage(group), f"{group['patients']:,}"] if group else [words.shown(None), "0"]
    return words.markdown_rows(header, rows)


def _coverage(report: Mapping[str, Any]) -> str:
    return words.with_interval(report["coverage"], report["coverage_low"], report["coverage_high"])
