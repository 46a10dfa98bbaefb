import shutil

import pytest
import timm
import torch
from ruamel.yaml import YAML
from timm.models._hub import save_for_hf

from coverslip.core.params import read_params
from coverslip.core.settings import merged
from project import ROOT

OF_A_MODEL = ("embed", "train", "infer", "calibrate", "package")
STEPS = ("ingest", "tiles", "embed", "mosaic", "blur", "split", "plan", "train", "infer", "calibrate", "evaluate")
EVERY_STEP = ("check", "networks", *STEPS, "package", "plot", "report")


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """A small ViT with random weights, in timm's format."""
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    save_for_hf(timm.create_model("test_vit", num_classes=0), folder, safe_serialization=True)
    return folder


@pytest.fixture(scope="session")
def run_study(run_stage, encoder_folder):
    """Runs a study's steps in a folder that holds only params.yaml and the encoder, as networks/vit."""

    def run(folder, study, changes, steps=EVERY_STEP):
        shutil.copytree(encoder_folder, folder / "networks/vit", dirs_exist_ok=True)
        params = merged(read_params(ROOT / "params.yaml"), {study: merged({"conformal": {"resplits": 200}}, changes)})
        YAML().dump(params, folder / "params.yaml")
        for step in steps:
            for model in params[study]["run"] if step in OF_A_MODEL else [""]:
                run_stage(folder, step, study, model)
        return folder

    return run
