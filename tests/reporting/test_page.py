"""The reports, in a real browser."""

import re
import shutil
from functools import reduce
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import record_writer
from coverslip.core.files import read_json, write_json
from coverslip.reporting.words import shown
from project import STUDIES

GREEN, AMBER, RED = "rgb(11, 107, 75)", "rgb(125, 84, 0)", "rgb(168, 38, 15)"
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
    verdicts = page.eval_on_selector_all(
        "[data-verdict]", "cells => cells.map(c => [c.dataset.verdict, c.textContent])"
    )
    assert len(verdicts) > 3
    for path, text in verdicts:
        model, method = path.split(".")
        metrics = finished.metrics(study)[model]
        assert text.startswith(metrics[method]["verdict"].replace("patients", metrics["counted"]))
    assert "synthetic phantoms" in page.inner_text("main")

    cells = page.eval_on_selector_all("[data-metric]", "cells => cells.map(c => [c.dataset.metric, c.textContent])")
    assert len(cells) > 20
    for path, text in cells:
        value = reduce(dict.__getitem__, path.split("."), finished.metrics(study))
        assert text == shown(value), path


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


def report_of(browser, project, run_stage, error):
    """The cellularity page for 1,500 made-up patients at two sites, whose predictions are off by `error(cases)`."""
    folder, random = project.generated("cellularity/infer/resnet18"), np.random.default_rng(0)
    old = Cohort.load(folder)
    cases = old.cases.sample(1500, replace=True, random_state=0).reset_index(drop=True)
    cases = cases.assign(
        unit=cases.index.astype(str),
        label=random.random(1500),
        site=np.resize(["east", "west"], 1500),
        part=np.repeat(["validation", "calibration", "test"], [100, 700, 700]),
    )
    Cohort(cases, old.facts).save(folder)
    Cohort(cases, old.facts).save(project.generated("cellularity/split"))
    with record_writer(folder / "outputs.npy", len(cases)) as write:
        for prediction in cases["label"] + error(cases):
            write({"prediction": np.array(prediction), "distance": np.array(1.0)})
    project.set(cellularity={"conformal": {"run": ["icp", "mondrian_site"]}})
    shutil.rmtree(project.folder / "reports/cellularity/figures")
    for step in ("calibrate", "evaluate", "plot", "report"):
        run_stage(project.folder, step, "cellularity", "resnet18")
    return opened(browser, project, "cellularity")[0]


def small_errors(cases):
    return np.random.default_rng(1).normal(0, 0.05, len(cases))


def worse_in_the_west(cases):
    tested = np.where(cases["site"] == "west", 1.4, 0.3)
    return small_errors(cases) * np.where(cases["part"] == "test", tested, 1)


def blind(cases):
    return 0.5 - cases["label"]


@pytest.mark.parametrize(
    ("error", "colour", "words"),
    [
        (small_errors, GREEN, "The promise was kept by every method."),
        (worse_in_the_west, RED, "The promise was broken by resnet18 with mondrian_site, in site 'west'."),
        (
            blind,
            AMBER,
            "The promise was kept by every method. The answers are not shown to be better than ignoring the image.",
        ),
    ],
)
def test_the_headline_follows_the_evidence(browser, project, run_stage, error, colour, words):
    page = report_of(browser, project, run_stage, error)
    assert page.inner_text(".verdict h2") == words
    assert page.eval_on_selector(".verdict h2", "heading => getComputedStyle(heading).color") == colour
    assert "On 700 test patients" in page.inner_text(".verdict")
    assert bool(page.query_selector(".kept")) == (error is not blind)


def test_the_model_that_validation_prefers_leads_whatever_the_test_part_says(browser, project, run_stage, capsys):
    for file, keys in (
        ("data/generated/segmentation/evaluate/details.json", ["models"]),
        ("reports/segmentation.json", ["segmentation"]),
    ):
        content = read_json(project.folder / file)
        for name, figures in {
            "central": {"val_dice": 0.5, "dice": 0.9},
            "fedavg": {"val_dice": 0.6, "dice": 0.1},
        }.items():
            model = content[keys[0]][name]
            model.get("metrics", model).update(figures)
        write_json(project.folder / file, content)
    for step in ("report", "summary"):
        run_stage(project.folder, step, "segmentation")
    assert "fedavg, the model that validation prefers" in opened(browser, project, "segmentation")[0].inner_text(
        ".verdict"
    )
    assert capsys.readouterr().out.splitlines()[1].startswith("  fedavg, which validation prefers: val_dice 0.600;")


@pytest.mark.parametrize("study", STUDIES)
def test_the_papers_table_holds_the_tracked_metrics_within_their_intervals(finished, study):
    table = pd.read_csv(finished.folder / f"reports/{study}/table.csv").fillna({"method": ""})
    tracked, markdown = finished.metrics(study), (finished.folder / f"reports/{study}/table.md").read_text()
    assert set(table["model"]) == set(tracked)
    for row in table.dropna(subset="value").query("not metric.str.startswith('recall of')").itertuples():
        assert tracked[row.model].get(row.method, tracked[row.model])[row.metric] == row.value
        assert row.metric.startswith(("val_", "unfamiliar")) or row.low <= row.high
        assert shown(row.value) in markdown


def test_images_never_pass_for_patients(browser, finished):
    """PANDA's layout names no patients."""
    banner = opened(browser, finished, "grading")[0].inner_text(".verdict")
    card = (finished.folder / "models/grading/resnet18/README.md").read_text()
    console = finished.run("python", "stages/summary.py", "grading")
    assert "On 10 test images" in banner
    for text in (banner, card, console):
        assert "the figures may be too good" in text
        assert not re.search(r"(\d|test|few|new) patients", text)


def test_a_users_text_stays_text(browser, project, run_stage):
    for folder in (project.generated("cellularity/split"), project.generated("cellularity/infer/resnet18")):
        cohort = Cohort.load(folder)
        cohort.cases[["case", "patient", "site"]] = HOSTILE + cohort.cases[["case", "patient", "site"]]
        cohort.facts = cohort.facts.but(left_out=[{"case": HOSTILE, "reason": HOSTILE}], label_unit=HOSTILE)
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
