"""Model folders, answers and params.yaml as commit d4f08cf left them. They are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from coverslip.checks.parameters import check_study
from coverslip.core.files import read_json
from coverslip.core.params import read_study
from coverslip.networks.description import Description
from coverslip.networks.network import Network
from coverslip.serving.folder import Model
from coverslip.serving.migrations import from_format_1
from project import STUDIES

RELEASED = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("study", STUDIES)
def test_a_released_folder_gives_the_same_answers(study, coverslip, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(RELEASED / study)
    coverslip("predict", "model", "cases", "--out", tmp_path / "answers")
    expected, found = (pd.read_csv(folder / "answers/predictions.csv") for folder in (Path(), tmp_path))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-3)
    for mask in Path().glob("answers/*masks/*.png"):
        assert np.mean(np.array(Image.open(mask)) != np.array(Image.open(tmp_path / mask))) < 1e-3
    assert "the code cannot be checked" in capsys.readouterr().out


@pytest.mark.parametrize("study", STUDIES)
def test_released_parameters_are_valid(study):
    check_study(study, read_study(study, RELEASED / "params.yaml"))


def test_a_released_folder_recalibrates_into_the_present_format(finished, coverslip, tmp_path, capsys):
    old = shutil.copytree(RELEASED / "cellularity/model", tmp_path / "old")
    coverslip("recalibrate", old, finished.generated("cellularity/phantoms"), "--out", tmp_path / "new")
    assert "an overlap with them cannot be checked" in capsys.readouterr().out
    assert Model.load(tmp_path / "new").probe


def test_a_released_folder_reads_images_as_it_was_calibrated_to():
    facts = Model.load(RELEASED / "grading/model").facts
    assert (facts.white_level, facts.tiles.tissue) == ("each", "hue")


def test_a_released_unet_on_a_plain_vit_gets_no_stem():
    """Its weights have none."""
    folder = RELEASED / "segmentation/model"
    description, calibration = (read_json(folder / name) for name in ("model.json", "calibration.json"))
    description["network"]["blueprint"] |= {"architecture": "test_vit", "arguments": {"dynamic_img_size": True}}
    (migrated,) = from_format_1(description, calibration, "central")[0]["networks"]
    assert Network(Description(**migrated)).body.stem is None
