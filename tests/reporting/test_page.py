"""The pipeline's own reports, in a real browser."""

import re
import shutil
from functools import reduce
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image

from coverslip.cohort.cases import Cohort
from coverslip.core.files import read_json, write_json
from coverslip.reporting.glossary import OF_A_METHOD, OF_A_MODEL
from coverslip.reporting.words import shown
from pages import A4, DESK, PHONE, collisions, opened, out_of_sight
from project import ROOT, STUDIES


@pytest.mark.parametrize("study", STUDIES)
def test_a_report_stands_alone_and_shows_the_tracked_metrics(browser, finished, study):
    page, noted = opened(browser, finished.folder, study)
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
def test_a_report_fits_a_phone_a_sheet_of_paper_and_a_screen(browser, finished, study):
    page, _ = opened(browser, finished.folder, study)
    assert not [lost for width in (PHONE, A4, DESK) for lost in out_of_sight(page, width)]
    assert not [
        text for figure in finished.folder.glob(f"reports/{study}/figures/*.svg") for text in collisions(page, figure)
    ]


@pytest.mark.parametrize("study", STUDIES)
def test_every_metric_and_method_is_explained_under_a_heading_of_its_own(browser, finished, study):
    page, _ = opened(browser, finished.folder, study)
    text = page.inner_text("main")
    for path in page.eval_on_selector_all("[data-metric]", "cells => cells.map(cell => cell.dataset.metric)"):
        _, *method, metric = path.split(".")
        term = (OF_A_METHOD if method else OF_A_MODEL)[metric.removeprefix("val_")]
        assert term.better
        assert term.explained in text
    assert all(page.eval_on_selector_all("tr:has([data-verdict]) th", "rows => rows.map(row => row.children.length)"))
    labels = [term.label for term in (*OF_A_MODEL.values(), *OF_A_METHOD.values())]
    assert len(set(labels)) == len(labels)


@pytest.mark.parametrize("study", STUDIES)
def test_each_figure_links_its_numbers_and_each_test_case_has_its_row(browser, finished, study):
    folder = finished.folder / "reports" / study
    figures = list(folder.glob("figures/*.svg"))
    assert len(figures) >= 6
    page, _ = opened(browser, finished.folder, study)
    links = page.eval_on_selector_all("figure a", "links => links.map(link => link.getAttribute('href'))")
    assert {folder / link for link in links} == {*folder.glob("figures/*")} - {*folder.glob("figures/*.json")}
    for figure in figures:
        assert "synthetic phantoms" in ElementTree.parse(figure).getroot().itertext()
        assert len(pd.read_csv(figure.with_suffix(".csv")))
    tested = Cohort.load(finished.generated(study, "split")).part("test")["case"]
    assert pd.read_csv(folder / "test_cases.csv")["case"].tolist() == tested.tolist() * len(finished.metrics(study))


def test_masks_tell_truth_from_prediction_and_count_only_lesions_where_only_they_count(browser, finished):
    folder = finished.folder / "reports/segmentation"
    tested = Cohort.load(finished.generated("segmentation", "split")).part("test")
    with_lesion = tested[tested["lesion_share"] > 0]
    saved = pd.read_csv(folder / "test_cases.csv").query("model == 'central'")
    assert saved["true_area"].tolist() == pytest.approx(tested["lesion_share"].tolist(), abs=1e-6)
    assert {"true_lesion", "predicted_lesion", "predicted_area"} <= set(saved) - {"lesion", "area"}
    assert pd.read_csv(folder / "figures/central-examples.csv")["dice"].iloc[-1] == saved["dice"].max()
    assert (
        pd.read_csv(folder / "figures/boxes.csv").query("model == 'central'")["case"].tolist()
        == with_lesion["case"].tolist()
    )
    promised, everyone = with_lesion["unit"].nunique(), tested["unit"].nunique()
    opening = opened(browser, finished.folder, "segmentation")[0].inner_text(".verdict")
    assert f"On {promised} test patients or images with a lesion" in opening
    assert f"not about the other {everyone - promised} of the {everyone} tested" in opening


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
    assert "fedavg, which validation prefers" in opened(browser, project.folder, "segmentation")[0].inner_text(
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


def test_the_readmes_figure_can_be_drawn(project):
    shutil.copy(ROOT / "docs/figure.py", project.folder / "docs")
    project.run("python", "docs/figure.py")
    assert Image.open(project.folder / "docs/phantom-results.png").width > 1000


def test_images_never_pass_for_patients(browser, finished):
    """PANDA's layout names no patients."""
    banner = opened(browser, finished.folder, "grading")[0].inner_text(".verdict")
    card = (finished.folder / "models/grading/resnet18/README.md").read_text()
    console = finished.run("python", "stages/summary.py", "grading")
    assert "On 10 test images" in banner
    for text in (banner, card, console):
        assert "the figures may be too good" in text
        assert not re.search(r"(\d|test|few|new) patients", text)
