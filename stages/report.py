"""Write the study's page, which stands alone, and the table of every test case."""

from coverslip.cohort.tables import csv_text
from coverslip.core.files import write_bytes
from coverslip.core.stage import Stage, run
from coverslip.reporting.page.render import page
from coverslip.reporting.results import Results


def main(stage: Stage) -> None:
    results = Results(stage)
    write_bytes(stage.reports / "test_cases.csv", csv_text(results.test_table()).encode())
    write_bytes(stage.reports / "index.html", page(results).encode())


if __name__ == "__main__":
    run(main)
