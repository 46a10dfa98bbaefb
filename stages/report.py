"""Write the study's page, which stands alone, the table of every test case, and a paper's table."""

from coverslip.core.files import read_json
from coverslip.core.stage import Stage, run
from coverslip.reporting.files import write_report
from coverslip.reporting.page.render import About
from coverslip.reporting.results import Results
from coverslip.reporting.stamp import Stamp


def main(stage: Stage) -> None:
    results = Results.load(stage)
    about = About(stage.title, str(stage.params["data"]), Stamp.of_project())
    write_report(results, about, read_json(stage.metrics)[stage.study], stage.reports)


if __name__ == "__main__":
    run(main)
