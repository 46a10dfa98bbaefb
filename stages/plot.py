"""Draw the study's figures, each as a vector file with its numbers beside it."""

from coverslip.core.stage import Stage, run
from coverslip.reporting.figures.gallery import save_figures
from coverslip.reporting.results import Results


def main(stage: Stage) -> None:
    save_figures(Results.load(stage), stage.reports / "figures")


if __name__ == "__main__":
    run(main)
