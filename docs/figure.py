"""Draw the README's figure from the default run. After `python3 run.py`, run: .venv/bin/python docs/figure.py"""

import sys
from pathlib import Path

from matplotlib.figure import Figure, SubFigure

from coverslip.cohort.units import reworded
from coverslip.core.stage import Stage
from coverslip.reporting.figures.canvas import GREY, show
from coverslip.reporting.page.opening import Opening
from coverslip.reporting.results import Results
from coverslip.reporting.words import percent
from coverslip.tasks import part_class
from coverslip.tasks.base.figures import Figures

ANSWERS = {"grading": "a set of grades", "cellularity": "an interval", "segmentation": "a safe mask (blue)"}
PLACES = (0.25, 0.5)  # among the test cases from worst to best, so that none is picked by hand
MARGINS = {"left": 0.03, "right": 0.97, "top": 0.81, "bottom": 0.22, "wspace": 0.04}


def draw(panel: SubFigure, study: str) -> None:
    stage = Stage(study)
    results = Results.load(stage)
    if not results.cohort.facts.synthetic:
        sys.exit(f"{study} was run on real data, whose pictures do not belong in git")
    figures = part_class(results.cohort.facts.task, Figures)(results.featured)
    ranked = figures.worst_first()
    axes = panel.subplots(1, len(PLACES), gridspec_kw=MARGINS)
    for axis, place in zip(axes, PLACES, strict=True):
        row = ranked.index[int(place * len(ranked))]
        picture = figures.picture(row)
        assert picture is not None
        show(axis, picture)
        axis.set_aspect("equal", adjustable="datalim")
        lines = [f"{name}: {text}" for name, text in figures.describe(ranked.loc[row]).items()]
        axis.text(0, -0.04, "\n".join(lines), transform=axis.transAxes, va="top")
    opening = Opening(results)
    promised = percent(1 - opening.model.guarantees.alphas[opening.name])
    verdict = reworded(str(opening.report["verdict"]), results.cohort.facts.counted)
    outcome = f"{promised} promised, {percent(opening.report['coverage'])} in the test: {verdict}"
    panel.text(0.5, 0.92, f"{stage.title}: {ANSWERS[study]}", ha="center", weight="bold")
    panel.text(0.5, 0.85, outcome, ha="center")


def main() -> None:
    figure = Figure((12.5, 3.3))
    grid = figure.add_gridspec(1, len(ANSWERS))
    for column, study in enumerate(ANSWERS):
        draw(figure.add_subfigure(grid[column]), study)
    figure.suptitle("synthetic phantoms", x=0.99, y=0.045, ha="right", color=GREY, size="small")
    figure.savefig(Path(__file__).with_name("phantom-results.png"), dpi=110)


if __name__ == "__main__":
    main()
