import json
import re
import shutil

import pytest

from coverslip.checks.parameters import check_study
from coverslip.core.params import read_params
from project import ROOT, STUDIES


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "presets", "presets")
    return shutil.copy(ROOT / "params.yaml", tmp_path / "params.yaml")


@pytest.mark.parametrize("presets", [("gpu", "published"), ("published", "gpu")])
def test_presets_are_valid_in_any_order_and_laptop_undoes_them(coverslip, params, presets):
    before, comments = read_params(), re.findall("# .*", params.read_text())
    for name in presets:
        coverslip("preset", name)
        assert read_params() != before
        for study in STUDIES:
            check_study(study, read_params()[study])
    coverslip("preset", "laptop")
    assert read_params() == before
    assert re.findall("# .*", params.read_text()) == comments


def test_a_preset_keeps_the_users_cohort_and_alpha(coverslip, params):
    mine = params.read_text().replace("data/generated/grading/phantoms", "data/raw/mine")
    params.write_text(mine.replace("alpha: 0.1", "alpha: 0.05"))
    coverslip("preset", "published")
    grading = read_params()["grading"]
    assert (grading["data"], grading["conformal"]["alpha"], grading["tiles"]["grey_below"]) == (
        "data/raw/mine",
        0.05,
        150,
    )


def test_an_unknown_preset_changes_nothing(coverslip, params):
    with pytest.raises(SystemExit, match="choose from gpu, laptop, published"):
        coverslip("preset", "cluster")
    assert params.read_bytes() == (ROOT / "params.yaml").read_bytes()


def test_a_users_preset_takes_nothing_of_the_cohort_with_it(coverslip, params, tmp_path):
    params.write_text(params.read_text() + "own: {data: mine}\n")
    before = read_params()
    mine = {name: before["grading"][name] for name in ("data", "ingest")} | {"conformal": {"alpha": 0.1}}
    mine["train"] = {"seed": 0, "patience": 3}
    (tmp_path / "presets/mine.yaml").write_text(json.dumps({"grading": mine, "own": {"data": "mine"}}))
    coverslip("preset", "mine")
    assert read_params()["grading"]["train"]["patience"] == 3
    coverslip("preset", "laptop")
    assert read_params() == before
