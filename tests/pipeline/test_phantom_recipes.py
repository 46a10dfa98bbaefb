"""Phantoms train for less time than real data, on one params.yaml."""

import shutil

import pytest
from dvc.utils.hydra import apply_overrides

from coverslip.config.federation import ModelSettings
from coverslip.core.params import read_study
from coverslip.core.stage import Stage
from project import ROOT


@pytest.fixture
def trains_for(tmp_path, monkeypatch):
    """The epochs and pixels that a stage gets after `dvc exp run -S`."""
    monkeypatch.chdir(tmp_path)

    def after(*overrides):
        shutil.copy(ROOT / "params.yaml", tmp_path)
        apply_overrides("params.yaml", [f"segmentation.{override}" for override in overrides])
        return recipe(Stage("segmentation").params)

    return after


def recipe(params):
    settings = ModelSettings.of("segmentation", "fedavg", params["train"], params["models"])
    return settings.epochs, settings.image.pixels


def test_only_the_phantoms_get_the_short_recipe(trains_for):
    assert trains_for("data=data/raw/mine") == (20, 192)
    assert trains_for() == (14, 64)
    assert recipe(read_study("segmentation")) == (20, 192)  # as a hospital reads it, whose data are its own


@pytest.mark.parametrize("data", [[], ["data=data/raw/mine"]])
def test_a_plain_number_holds_for_any_data(trains_for, data):
    assert trains_for(*data, "train.epochs=32", "train.image.pixels=96") == (32, 96)
