"""On phantom slides, with a pretrained encoder: attention learns, and its map lies on the drawn tumour."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coverslip
from coverslip.cohort.cases import Cohort
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json
from coverslip.encoders.weights import weights_folder
from coverslip.phantoms import biopsies

ENCODER = {"name": "resnet18.a1_in1k", "pixels": 64, "microns_per_pixel": 1.5}


def drawn_tumours(patients):
    """By slide, which pixels are tumour, at half the size of level 0."""
    found = {}
    for number in range(patients):
        random = np.random.default_rng([0, number])
        name, grade = biopsies.identity(random)
        found[name] = biopsies.drawn_slide(
            random, *random.choice(biopsies.PATTERNS[grade]), biopsies.PROVIDERS[number % 2]
        )[1]
    return found


def attention_on_benign_tissue(folder, patients):
    """Over the test slides with tumour: the attention on tiles with hardly any, and their share of the tiles."""
    tumours = drawn_tumours(patients)
    cases = Cohort.load(folder / "data/generated/grading/split").part("test")
    slides = [folder / file for file in cases["slide_file"] if tumours[Path(file).stem].any()]
    table = coverslip.load(folder / "models/grading/attention").predict(slides, out=folder / "maps")
    shares = []
    for slide, where in zip(slides, table["where"], strict=True):
        tiles = read_json(folder / "maps" / where / "tiles.geojson")["features"]
        boxes = (np.array(tile["geometry"]["coordinates"][0])[[0, 2]] // 2 for tile in tiles)
        benign = np.array(
            [tumours[slide.stem][top:bottom, left:right].mean() < 0.1 for (left, top), (right, bottom) in boxes]
        )
        attention = np.array([tile["properties"]["measurements"]["attention"] for tile in tiles])
        shares.append({"attention": attention @ benign, "chance": benign.mean(), "top tile": benign[0]})
    return pd.DataFrame(shares).mean()


def test_attention_learns_and_lies_on_the_tumour(tmp_path, run_study):
    try:
        weights_folder(ENCODER["name"])
    except CoverslipError:
        pytest.skip("the pretrained encoder cannot be fetched")
    changes = {"phantoms": {"patients": 160}, "run": ["attention"], "models": {"attention": {"encoder": ENCODER}}}
    run_study(run_study(tmp_path, "grading", changes, ["phantoms"]), "grading", changes)
    metrics = read_json(tmp_path / "reports/grading.json")["grading"]["attention"]
    shares = attention_on_benign_tissue(tmp_path, 160)
    assert metrics["qwk"] > 0.6
    assert shares["attention"] < shares["chance"] / 2
