"""A study's report as one HTML file, with its pictures inside."""

from base64 import b64encode
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from coverslip.cohort.units import caveat, reworded
from coverslip.config.split import PARTS
from coverslip.conformal.verdict import explanation
from coverslip.core.files import read_json
from coverslip.evaluation.details import SIZES, MethodDetails
from coverslip.reporting import words
from coverslip.reporting.page.headline import headline, tone
from coverslip.reporting.results import Results
from coverslip.tasks import part_class
from coverslip.tasks.base.figures import Figures

WORST = 8
THUMBNAIL_PX = 320
METHOD_COLUMNS = (
    *("coverage", "miss_rate", "missed_positive", *SIZES, "lowest_coverage", "fsc", "ssc"),
    *("single_share", "single_accuracy", "area_ratio", "false_mass"),
)


def page(results: Results, title: str, tracked: dict[str, Any], figures: Path) -> str:
    """With the study's `tracked` metrics, and the `figures` that are saved in that folder."""
    facts = results.cohort.facts
    task = part_class(results.cohort.facts.task, Figures)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "shown": words.shown,
        "label": words.label,
        "percent": words.percent,
        "explained": partial(explanation, counted=facts.counted),
        "reworded": partial(reworded, noun=facts.counted),
    }
    methods = [method for model in results.models for method in model.guarantees.methods.values()]
    return templates.get_template("report.html.jinja").render(
        title=title,
        results=results,
        facts=facts,
        words=words,
        tracked=tracked,
        caveat=caveat(facts.counted),
        headline=headline({model.name: model.details["methods"] for model in results.models}, facts.counted),
        tone=tone,
        forfeits=words.forfeits(facts, methods),
        parts=_parts(results),
        method_tables=_method_tables(results),
        figures=[
            figure | {"source": _data_address("image/svg+xml", (figures / figure["file"]).read_bytes())}
            for figure in read_json(figures / "index.json")
        ],
        worst={model.name: _worst(task(model)) for model in results.models},
        picture_key=task.picture_key,
    )


def _method_tables(results: Results) -> dict[tuple[str, ...], list[tuple[str, str, MethodDetails]]]:
    """Each model's methods, in a table for each set of columns: ruling out has its own."""
    tables = defaultdict(list)
    for model in results.models:
        for method, report in model.details["methods"].items():
            tables[tuple(name for name in METHOD_COLUMNS if name in report)].append((model.name, method, report))
    return tables


def _parts(results: Results) -> list[dict[str, Any]]:
    cases = results.cohort.cases
    parts = [part for part in PARTS if part in set(cases["part"])]
    sites = list(cases.groupby("site")) if cases["site"].nunique() > 1 else []
    return [
        {"site": site, "counts": {part: _counts(rows["unit"][rows["part"] == part]) for part in parts}}
        for site, rows in [*sites, ("All", cases)]
    ]


def _counts(units: pd.Series) -> str:
    return f"{len(units):,} ({units.nunique():,})"


def _worst(figures: Figures) -> list[dict[str, Any]]:
    return [
        {"case": case["case"], "says": figures.caption(case), "source": _thumbnail(figures.picture(row))}
        for row, case in figures.worst_first().head(WORST).iterrows()
    ]


def _thumbnail(rgb: np.ndarray) -> str:
    scale = min(1, THUMBNAIL_PX / max(rgb.shape))
    width, height = (max(1, round(scale * side)) for side in rgb.shape[1::-1])
    small = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
    return _data_address("image/jpeg", cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR))[1].tobytes())


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
