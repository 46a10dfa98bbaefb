"""Save every figure of a study."""

from collections.abc import Iterator
from pathlib import Path

from coverslip.core.files import atomic_write, write_bytes, write_json
from coverslip.reporting.figures import common
from coverslip.reporting.figures.canvas import GREY, Drawn
from coverslip.reporting.figures.slide import slide_and_mosaic
from coverslip.reporting.results import Results, short_csv
from coverslip.tasks import part_class
from coverslip.tasks.base.figures import Figures


def save_figures(results: Results, folder: Path) -> None:
    """Each figure as NAME.svg with its numbers as NAME.csv, and their captions in index.json."""
    index = []
    with atomic_write(folder) as draft:
        for model, drawn in _figures(results):
            name = f"{model}-{drawn.name}" if model else drawn.name
            write_bytes(draft / f"{name}.csv", short_csv(drawn.numbers).encode())
            if results.cohort.facts.synthetic:
                drawn.figure.suptitle("synthetic phantoms", x=0.995, ha="right", color=GREY, size="small")
            drawn.figure.savefig(draft / f"{name}.svg", dpi=150, metadata={"Date": None})
            index.append({"file": f"{name}.svg", "model": model, "caption": _caption(drawn, results)})
        write_json(draft / "index.json", index)


def _caption(drawn: Drawn, results: Results) -> str:
    return (
        drawn.caption.replace("on the test part", "out of fold") if results.cohort.facts.out_of_fold else drawn.caption
    )


def _figures(results: Results) -> Iterator[tuple[str, Drawn]]:
    facts = results.cohort.facts
    task = part_class(facts.task, Figures)
    of_input = [slide_and_mosaic(results.cohort, facts.tiles)] if facts.tiles else []
    of_training = [] if results.models[0].curves is None else [common.curves(results)]
    for drawn in (common.comparison(results), *of_training, *of_input, *task.of_study(results)):
        yield "", drawn
    for model in results.models:
        for drawn in (
            *task(model).of_model(),
            common.coverage_by_group(model),
            common.against_alpha(model, task.size_axis),
        ):
            yield model.name, drawn
