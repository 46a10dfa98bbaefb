"""Save every figure of a study."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coverslip.core.files import atomic_write, write_json
from coverslip.reporting.figures import common
from coverslip.reporting.figures.canvas import GREY, PANEL_INCHES, Drawn, save
from coverslip.reporting.figures.where import where
from coverslip.reporting.figures.worst import worst_cases
from coverslip.reporting.results import FIGURE_INDEX, WORST_CASES, Results, short_csv
from coverslip.tasks import part_class
from coverslip.tasks.base.figures import Figures


def save_figures(results: Results, folder: Path) -> None:
    """Each figure as NAME.svg with its numbers as NAME.csv, an index of them, and each model's worst cases."""
    task = part_class(results.cohort.facts.task, Figures)
    with atomic_write(folder) as draft:
        draft.mkdir()
        index = [_saved(drawn, model, results, draft) for model, drawn in _figures(results, task)]
        write_json(draft / FIGURE_INDEX, index)
        write_json(draft / WORST_CASES, {model.name: worst_cases(task(model)) for model in results.models})


def _saved(drawn: Drawn, model: str, results: Results, folder: Path) -> dict[str, Any]:
    """Its entry in the index."""
    facts = results.cohort.facts
    name = f"{model}-{drawn.name}" if model else drawn.name
    if facts.synthetic:
        drawn.figure.suptitle("synthetic phantoms", x=0.995, ha="right", color=GREY, size="small")
    save(drawn.figure, folder / f"{name}.svg")
    beside = {"csv": short_csv(drawn.numbers).encode(), **drawn.files}
    for suffix, content in beside.items():
        (folder / f"{name}.{suffix}").write_bytes(content)
    return {
        "file": f"{name}.svg",
        "files": [f"{name}.{suffix}" for suffix in ("svg", *beside)],
        "model": model,
        "caption": drawn.caption.replace("on the test part", "out of fold") if facts.out_of_fold else drawn.caption,
        "panels": round(float(drawn.figure.get_figwidth()) / PANEL_INCHES, 2),  # its width
    }


def _figures(results: Results, task: type[Figures]) -> Iterator[tuple[str, Drawn]]:
    of_training = [] if results.models[0].curves is None else [common.curves(results)]
    for drawn in (common.comparison(results), *task.of_study(results), *of_training):
        yield "", drawn
    for model in results.models:
        for drawn in (
            *task(model).of_model(),
            *where(task(model)),
            *common.coverage_by_group(model),
            common.against_alpha(model, task.size_axis),
        ):
            yield model.name, drawn
