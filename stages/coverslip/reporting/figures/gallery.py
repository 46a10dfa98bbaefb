"""Save every figure of a study."""

from collections.abc import Iterator
from pathlib import Path

from coverslip.cohort.tables import csv_text
from coverslip.core.files import whole, write_bytes, write_json
from coverslip.reporting.figures import cellularity, common, grading, segmentation
from coverslip.reporting.figures.canvas import GREY, Drawn
from coverslip.reporting.results import Results

OWN_FIGURES = {"grading": grading, "cellularity": cellularity, "segmentation": segmentation}


def save_figures(results: Results, folder: Path) -> None:
    """Each figure as NAME.svg with its numbers as NAME.csv, and their captions in index.json."""
    index = []
    with whole(folder) as draft:
        for model, drawn in _figures(results):
            name = f"{model}-{drawn.name}" if model else drawn.name
            write_bytes(draft / f"{name}.csv", csv_text(drawn.numbers.round(6)).encode())
            if results.cohort.facts["synthetic"]:
                drawn.figure.suptitle("synthetic phantoms", x=0.995, ha="right", color=GREY, size="small")
            drawn.figure.savefig(draft / f"{name}.svg", dpi=150, metadata={"Date": None})
            index.append({"file": f"{name}.svg", "model": model, "caption": drawn.caption})
        write_json(draft / "index.json", index)


def _figures(results: Results) -> Iterator[tuple[str, Drawn]]:
    own = OWN_FIGURES[results.task]
    for drawn in (common.comparison(results), common.curves(results), *own.of_study(results)):
        yield "", drawn
    for model in results.models:
        for drawn in (*own.of_model(model), common.coverage_by_group(model), common.against_alpha(model)):
            yield model.name, drawn
