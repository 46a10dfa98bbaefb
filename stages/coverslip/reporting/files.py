"""The files of a report, beside its figures."""

from pathlib import Path
from typing import Any

from coverslip.core.files import write_bytes
from coverslip.formats.tables import csv_text
from coverslip.reporting.page.render import About, page
from coverslip.reporting.results import Results, short_csv
from coverslip.reporting.table import markdown_table, paper_table


def write_report(results: Results, about: About, tracked: dict[str, Any], folder: Path) -> None:
    texts = {
        "test_cases.csv": short_csv(results.test_table()),
        "table.csv": csv_text(paper_table(results)),
        "table.md": markdown_table(results, about.title),
        "index.html": page(results, about, tracked, folder / "figures"),
    }
    for name, text in texts.items():
        write_bytes(folder / name, text.encode())
