"""What a clinician reads on the page, in studies that are made up to put it to the test."""

import re
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from coverslip.cohort.cases import Facts
from coverslip.reporting.figures import common
from coverslip.reporting.stamp import Stamp
from coverslip.tasks.base.figures import Figures
from pages import A4, DESK, PHONE, MadeUp, collisions, made_up_cases, opened, out_of_sight
from project import call, commit_all

GREEN, AMBER, RED = "rgb(11, 107, 75)", "rgb(125, 84, 0)", "rgb(168, 38, 15)"
HOSTILE = "=$\\x$ <img src=//example.invalid onerror=alert(1)> & é"
CLASSES = ["Benign", "Atypical ductal hyperplasia", "Ductal carcinoma in situ", "Invasive carcinoma of no special type"]
SITES = [f"St Bartholomew's University Teaching Hospital, wing {wing}" for wing in "ABCDEFG"]
PRIVATE = {"epsilon": 3.0, "delta": 1e-05, "noise": 1.1, "sampling_rate": 0.05, "steps": 400}
PRIVATE |= {"protected_unit": "a patient", "not_covered": "calibration and metrics"}


def scores(error, methods=("icp", "mondrian_site"), sites=("east", "west"), **facts):
    labels = np.random.default_rng(0).random(1500)
    cases = made_up_cases(labels, sites, {"validation": 100, "calibration": 700, "test": 700})
    outputs = {"main": {"prediction": cases["label"] + error(cases)}}
    return MadeUp(cases, Facts(task="score", range=(0, 1), **facts), outputs, {"run": list(methods)})


def small_errors(cases):
    return np.random.default_rng(1).normal(0, 0.05, len(cases))


def worse_in_the_west(cases):
    tested = np.where(cases["site"] == "west", 1.4, 0.3)
    return small_errors(cases) * np.where(cases["part"] == "test", tested, 1)


def blind(cases):
    return 0.5 - cases["label"]


@pytest.mark.parametrize(
    ("study", "colour", "headline", "detail"),
    [
        (scores(small_errors), GREEN, "The promise was kept.", "where 90% was promised"),
        (
            scores(worse_in_the_west, ["mondrian_site", "icp"]),
            RED,
            "The promise was broken in site 'west'.",
            "In site 'west', coverage was only",
        ),
        (
            scores(worse_in_the_west),
            AMBER,
            "The promise was kept, but another was broken.",
            "that of main with mondrian_site, in site 'west'",
        ),
        (
            scores(blind),
            AMBER,
            "The promise was kept. The answers are not shown to be better than ignoring the image.",
            "not shown to be better",
        ),
    ],
)
def test_the_headline_follows_the_evidence(browser, run_stage, tmp_path, study, colour, headline, detail):
    page, _ = opened(browser, study.report(tmp_path, run_stage))
    assert page.inner_text(".verdict h2") == headline
    assert page.eval_on_selector(".verdict h2", "heading => getComputedStyle(heading).color") == colour
    assert "On 700 test patients" in page.inner_text(".verdict")
    assert detail in page.inner_text(".verdict")


@pytest.fixture(scope="module")
def crowded(run_stage, tmp_path_factory):
    """Three models, one private and one best on validation alone, with long names and a site that took no part."""
    cases = made_up_cases(range(4), SITES[:-1], {"validation": 60, "calibration": 300, "test": 0})
    held_out = made_up_cases(range(4), SITES[-1:], {"test": 200})
    held_out = held_out.assign(
        case="far " + held_out["case"], unit=[f"far {index // 8} {index % 4}" for index in range(200)]
    )
    cases = pd.concat([cases, held_out], ignore_index=True)
    random = np.random.default_rng(0)

    def outputs(skill):
        odds = np.exp(random.normal(size=(len(cases), 4)) + np.eye(4)[cases["label"]] * np.reshape(skill, (-1, 1)))
        odds[cases["case"].isin(["far case 3", "far case 7"])] = [60, 1, 1, 1]  # cancers that look benign
        odds[cases["case"] == "far case 0"] = [1, 1, 1, 9000]  # a surer miss, which harms less
        odds[cases["case"] == "far case 11"] = [1, 1, 1, 0.999]
        return {"probabilities": odds / odds.sum(axis=1, keepdims=True)}

    skills = {"large": 3, "private": 1, "chosen": np.where(cases["part"] == "validation", 9, 2)}
    left_out = [{"case": f"scan {index}", "reason": "it cannot be read"} for index in range(30)]
    facts = Facts(task="classes", classes=CLASSES, held_out=SITES[-1:], left_out=left_out)
    conformal = {"run": ["icp", "aps", "mondrian_class", "rule_out"], "positive": CLASSES[2:]}
    study = MadeUp(
        cases, facts, {name: outputs(skill) for name, skill in skills.items()}, conformal, {"private": PRIVATE}
    )
    folder = tmp_path_factory.mktemp("crowded")
    (folder / "dvc.yaml").touch()
    commit_all(folder)
    return study.report(folder, run_stage)


def test_the_first_screen_says_what_this_is_and_for_which_model(browser, crowded):
    page, _ = opened(browser, crowded)
    assert (
        page.query_selector(".verdict").bounding_box()["y"] + page.query_selector(".verdict").bounding_box()["height"]
        < 900
    )
    commit = call("git", "rev-parse", "--short=10", "HEAD", cwd=crowded).strip()
    for words in ("Real data from cohorts/2026: 560 cases of 460 patients", "30 left out", str(date.today()), commit):
        assert words in page.inner_text("header")
    for words in (
        "the model chosen, which validation prefers, with its default method, icp",
        f"On 100 test patients from {SITES[-1]}, which took no part in training or calibration",
        "have 200 cases in all",
    ):
        assert words in page.inner_text(".verdict")
    assert "cleared" not in page.inner_text(".verdict")


def test_the_cohort_is_counted_by_class_and_every_left_out_case_is_named(browser, crowded):
    page, _ = opened(browser, crowded)
    assert re.search(rf"{CLASSES[3]}\s+15\s+75\s+50\s+of 25 patients", page.inner_text("main"))
    assert len(page.query_selector_all("#left-out + ul li")) == 30


def test_privacy_is_put_in_words(browser, crowded):
    page, _ = opened(browser, crowded)
    assert "epsilon 3 at delta 1e-05" in page.inner_text(".privacy")
    assert "The protected unit is a patient" in page.inner_text(".privacy")


def test_cancers_that_were_answered_benign_alone_lead_the_worst_cases(browser, crowded):
    page, _ = opened(browser, crowded)
    worst = page.query_selector("#worst ~ .cases").query_selector_all("figure")
    assert {case.query_selector("code").inner_text() for case in worst[:2]} == {"far case 3", "far case 7"}
    assert all("Answer: Benign alone" in case.inner_text() for case in worst[:2])
    assert all("Ruling out: cleared as negative" in case.inner_text() for case in worst[:2])
    assert all(case.get_attribute("class") == "missed" for case in worst)
    assert "far case 11" not in [case.query_selector("code").inner_text() for case in worst]  # its set is wide


def test_examples_show_probabilities(crowded):
    plotted = pd.read_csv(crowded / "reports/mine/figures/chosen-examples.csv").set_index("case").filter(like="prob_")
    saved = pd.read_csv(crowded / "reports/mine/test_cases.csv").query("model == 'chosen'").set_index("case")
    assert plotted.shape == (4, 4)
    pd.testing.assert_frame_equal(plotted, saved.loc[plotted.index, plotted.columns])


@pytest.mark.parametrize("width", [PHONE, A4, DESK])
def test_nothing_is_out_of_sight(browser, crowded, width):
    assert not out_of_sight(opened(browser, crowded)[0], width)


def test_long_names_do_not_collide(browser, crowded):
    page = browser.new_page()
    figures = [
        figure for figure in crowded.glob("reports/mine/figures/*.svg") if not re.match("large|private", figure.name)
    ]
    assert len(figures) > 8
    assert not {figure.name: found for figure in figures if (found := collisions(page, figure))}


def test_cases_need_no_picture_and_a_figure_can_bring_files(browser, run_stage, tmp_path, monkeypatch):
    comparison = common.comparison
    monkeypatch.setattr(common, "comparison", lambda results: comparison(results)._replace(files={"geojson": b"{}"}))
    monkeypatch.setattr(Figures, "picture", lambda *_: None)
    cases = made_up_cases([0, 1], ["all"], {"validation": 20, "calibration": 40, "test": 40}).assign(
        blur_group="unknown"
    )
    outputs = {"main": {"probabilities": np.random.default_rng(0).dirichlet([1, 1], len(cases))}}
    MadeUp(cases, Facts(task="grades", classes=["0", "1"]), outputs, {"run": ["ordinal"]}).report(tmp_path, run_stage)
    page, _ = opened(browser, tmp_path)
    assert (len(page.query_selector_all(".cases figure")), len(page.query_selector_all(".cases img"))) == (8, 0)
    assert (tmp_path / "reports/mine" / page.get_attribute("a:text('GEOJSON')", "href")).read_text() == "{}"


def test_a_users_text_stays_text(browser, run_stage, tmp_path):
    study = scores(
        small_errors, sites=[HOSTILE, "west"], left_out=[{"case": HOSTILE, "reason": HOSTILE}], label_unit=HOSTILE
    )
    study.cases["case"] = HOSTILE + study.cases["case"]
    page, noted = opened(browser, study.report(tmp_path, run_stage))
    assert f"{HOSTILE}: {HOSTILE}" in page.inner_text("main")
    assert not noted
    figure = ElementTree.parse(tmp_path / "reports/mine/figures/main-coverage-by-group.svg")
    assert "".join(HOSTILE.split()) in "".join("".join(figure.getroot().itertext()).split())
    assert pd.read_csv(tmp_path / "reports/mine/test_cases.csv")["case"].str.startswith("'=").all()


def test_one_checkout_always_gets_one_stamp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text("alpha: 0.1")
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-02-03T12:00")
        commit_all(tmp_path)
    stamp = Stamp.of_project()
    assert (stamp.day, stamp.edited) == ("2020-02-03", False)
    (tmp_path / "dvc.lock").write_text("the run")
    commit_all(tmp_path)
    assert Stamp.of_project() == stamp
    (tmp_path / "params.yaml").write_text("alpha: 0.2")
    assert Stamp.of_project() == (str(date.today()), stamp.commit, True)
