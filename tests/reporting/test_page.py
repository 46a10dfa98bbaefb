"""The reports, in a real browser."""

import shutil
from functools import reduce
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from coverslip.cohort.cases import Cohort
from project import STUDIES

HOSTILE = "=$\\x$ <img src=//example.invalid onerror=alert(1)> & é"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, project, study, width=1200):
    """The page, and everything that it asked for or complained of."""
    page, noted = browser.new_page(viewport={"width": width, "height": 900}, offline=True), []
    file = (project.folder / f"reports/{study}/index.html").as_uri()
    page.on("request", lambda request: request.url == file or noted.append(request.url))
    page.on("console", lambda message: noted.append(message.text))
    page.goto(file)
    return page, noted


@pytest.mark.parametrize("study", STUDIES)
def test_a_report_stands_alone_and_shows_the_tracked_metrics(browser, finished, study):
    page, noted = opened(browser, finished, study)
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) > 10
    assert all(widths)
    assert not noted
    assert "promise" in page.inner_text(".verdict")
    assert "synthetic phantoms" in page.inner_text("main")

    shown = page.eval_on_selector_all("[data-metric]", "cells => cells.map(c => [c.dataset.metric, c.textContent])")
    assert len(shown) > 20
    for path, text in shown:
        value = reduce(dict.__getitem__, path.split("."), finished.metrics(study))
        assert text == ("n/a" if value is None else value if isinstance(value, str) else f"{value:.3f}"), path


@pytest.mark.parametrize("study", STUDIES)
def test_a_report_fits_a_phone(browser, finished, study):
    page, _ = opened(browser, finished, study, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("study", STUDIES)
def test_each_figure_has_its_numbers_and_each_test_case_its_row(finished, study):
    folder = finished.folder / "reports" / study
    figures = list(folder.glob("figures/*.svg"))
    assert len(figures) >= 6
    for figure in figures:
        assert "synthetic phantoms" in ElementTree.parse(figure).getroot().itertext()
        assert len(pd.read_csv(figure.with_suffix(".csv")))
    tested = Cohort.load(finished.generated(study, "split")).part("test")["case"]
    assert pd.read_csv(folder / "test_cases.csv")["case"].tolist() == tested.tolist() * len(finished.metrics(study))


def test_a_users_text_stays_text(browser, project, run_stage):
    for folder in (project.generated("cellularity/split"), project.generated("cellularity/infer/resnet18")):
        cohort = Cohort.load(folder)
        cohort.cases[["case", "patient", "site"]] = HOSTILE + cohort.cases[["case", "patient", "site"]]
        cohort.facts["left_out"] = [{"case": HOSTILE, "reason": HOSTILE}]
        cohort.save(folder)
    shutil.rmtree(project.folder / "reports/cellularity/figures")
    for step in ("calibrate", "evaluate", "plot", "report"):
        run_stage(project.folder, step, "cellularity", "resnet18")
    page, noted = opened(browser, project, "cellularity")
    assert f"{HOSTILE}: {HOSTILE}" in page.inner_text("main")
    assert not noted
    figure = ElementTree.parse(project.folder / "reports/cellularity/figures/resnet18-coverage-by-group.svg")
    assert HOSTILE in "".join(figure.getroot().itertext())
    assert pd.read_csv(project.folder / "reports/cellularity/test_cases.csv")["case"].str.startswith("'=").all()
