"""A study's report as one HTML file, with its pictures inside."""

from base64 import b64encode
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from coverslip.cohort.unit_words import caveat, counted, reworded
from coverslip.conformal.verdict import explanation
from coverslip.core.files import read_json
from coverslip.reporting import words
from coverslip.reporting.page.headline import headline, tone
from coverslip.reporting.results import ModelResults, Results

WORST = 8
THUMBNAIL_PX = 320
PARTS = ["train", "validation", "calibration", "test"]


def page(results: Results) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"shown": words.shown, "label": words.label, "percent": words.percent}
    facts, folder = results.cohort.facts, results.stage.reports / "figures"
    noun = counted(facts["unit"])
    templates.filters |= {"explained": partial(explanation, counted=noun), "reworded": partial(reworded, noun=noun)}
    reports = [report for model in results.models for report in model.details["methods"].values()]
    return templates.get_template("report.html.jinja").render(
        results=results,
        facts=facts,
        words=words,
        tracked=read_json(results.stage.metrics)[results.task],
        counted=noun,
        caveat=caveat(noun),
        headline=headline({model.name: model.details["methods"] for model in results.models}, noun),
        tone=tone,
        forfeits=words.forfeits(facts, [cost for report in reports for cost in report["forfeits"]]),
        parts=_parts(results),
        figures=[
            figure | {"source": _data_address("image/svg+xml", (folder / figure["file"]).read_bytes())}
            for figure in read_json(folder / "index.json")
        ],
        worst={model.name: _worst(model) for model in results.models},
    )


def _parts(results: Results) -> list[dict[str, Any]]:
    cases = results.cohort.cases
    sites = list(cases.groupby("site")) if cases["site"].nunique() > 1 else []
    return [
        {"site": site, "counts": {part: _counts(rows["unit"][rows["part"] == part]) for part in PARTS}}
        for site, rows in [*sites, ("All", cases)]
    ]


def _counts(units: Any) -> str:
    return f"{len(units):,} ({units.nunique():,})"


def _worst(model: ModelResults) -> list[dict[str, Any]]:
    cases = model.worst_first().head(WORST)
    return [
        {"case": case["case"], "says": _says(case, model.default_method), "source": _thumbnail(model.picture(row))}
        for row, case in cases.iterrows()
    ]


def _says(case: Any, method: str) -> str:
    if "dice" in case:
        return "no lesion" if np.isnan(case["dice"]) else f"Dice {case['dice']:.2f}"
    if f"{method}.set" in case:
        return f"true {case['label']}, predicted {case['prediction']}, set {case[f'{method}.set'].replace('|', ', ')}"
    interval = f"{case[f'{method}.lower']:.2f} to {case[f'{method}.upper']:.2f}"
    return f"true {case['label']:.2f}, predicted {case['prediction']:.2f} ({interval})"


def _thumbnail(rgb: np.ndarray) -> str:
    scale = min(1, THUMBNAIL_PX / max(rgb.shape))
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return _data_address("image/jpeg", cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR))[1].tobytes())


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
