"""Write the study's page, which stands alone, and the table of every test case."""

from coverslip.core.files import read_json, write_bytes
from coverslip.core.stage import Stage, run
from coverslip.formats.tables import DIGITS, csv_text
from coverslip.reporting.page.render import page
from coverslip.reporting.results import Results


def main(stage: Stage) -> None:
    results = Results.load(stage)
    write_bytes(stage.reports / "test_cases.csv", csv_text(results.test_table(), DIGITS).encode())
    tracked = read_json(stage.metrics)[stage.study]
    write_bytes(stage.reports / "index.html", page(results, stage.title, tracked, stage.reports / "figures").encode())


if __name__ == "__main__":
    run(main)
