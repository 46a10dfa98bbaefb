"""A study's report as one HTML file, with its pictures inside."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from coverslip.cohort.units import caveat, reworded
from coverslip.core.files import read_json
from coverslip.reporting import words
from coverslip.reporting.page import tables
from coverslip.reporting.page.opening import Opening
from coverslip.reporting.results import FIGURE_INDEX, WORST_CASES, Results, data_address
from coverslip.reporting.stamp import Stamp


class About(NamedTuple):
    title: str
    source: str  # the cohort's folder
    stamp: Stamp


def page(results: Results, about: About, tracked: dict[str, Any], figures: Path) -> str:
    """With the study's `tracked` metrics, and the `figures` that are saved in that folder."""
    facts = results.cohort.facts
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["reworded"] = partial(reworded, noun=facts.counted)
    methods = [method for model in results.models for method in model.guarantees.methods.values()]
    return templates.get_template("report.html.jinja").render(
        about=about,
        results=results,
        facts=facts,
        words=words,
        tables=tables,
        tracked=tracked,
        opening=Opening(results),
        caveat=caveat(facts.counted),
        forfeits=words.forfeits(facts, methods),
        guarantees={model.name: list(tables.guarantees(model)) for model in results.ranked},
        figures=[
            figure | {"source": data_address("image/svg+xml", (figures / figure["file"]).read_bytes())}
            for figure in read_json(figures / FIGURE_INDEX)
        ],
        worst=read_json(figures / WORST_CASES),
    )
