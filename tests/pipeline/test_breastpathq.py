"""BreastPathQ's real labels, with stand-in images, a stand-in validation folder and a made-up map to 33 patients."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from coverslip.cohort.cases import Cohort
from coverslip.core.files import read_json
from project import ROOT, TINY

MODEL_STEPS = ("train", "infer", "calibrate", "evaluate", "plot", "package", "report")


@pytest.fixture(scope="module")
def cohort(public_data, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("breastpathq") / "datasets", np.random.default_rng(0)
    training = pd.read_csv(public_data / "cellularity/breastpathq/datasets/train_labels.csv")
    validation = pd.DataFrame({"slide": np.arange(185) % 6, "rid": np.arange(185), "y": random.random(185).round(2)})
    for name, labels, table in (("train", "train_labels.csv", training), ("validation", "val_labels.csv", validation)):
        (folder / name).mkdir(parents=True)
        table.to_csv(folder / labels, index=False)
        for row in table.itertuples():
            pixels = 230 - 150 * row.y + random.normal(0, random.uniform(2, 8), (32, 32, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name / f"{row.slide}_{row.rid}.tif")
    slides = training["slide"].unique()
    pd.DataFrame({"slide": slides, "patient_id": np.arange(len(slides)) % 33}).to_csv(
        folder / "patient_ids.csv", index=False
    )
    return folder.parent


def split_under(preset, project, cohort, coverslip, run_stage, monkeypatch):
    monkeypatch.chdir(project.folder)
    shutil.copy(ROOT / "params.yaml", ".")
    coverslip("preset", preset)
    project.set(cellularity={"data": str(cohort)})
    for step in ("check", "ingest", "tiles", "mosaic", "blur", "split"):
        run_stage(project.folder, step, "cellularity")
    return Cohort.load(project.generated("cellularity/split")).cases


def test_laptop_runs_to_the_end(project, cohort, coverslip, run_stage, monkeypatch):
    cases = split_under("laptop", project, cohort, coverslip, run_stage, monkeypatch)
    patients = cases.groupby("part")["patient"].nunique()
    assert (patients.sum(), patients["calibration"], patients["test"]) == (33 + 6, 10, 6)

    project.set(cellularity=TINY["cellularity"])  # a small network, for speed
    shutil.rmtree("models/cellularity")
    shutil.rmtree("reports/cellularity")
    for step in MODEL_STEPS:
        run_stage(project.folder, step, "cellularity", "resnet18")
    metrics = project.metrics("cellularity")["resnet18"]
    assert (metrics["synthetic"], metrics["pk"] > 0.8, metrics["icp"]["mean_width"] < 1) == (False, True, True)


def test_five_folds_run_to_the_end(project, cohort, run_stage):
    project.set(cellularity={"data": str(cohort), "split": {"folds": 5}, "train": {"epochs": 1}})
    shutil.rmtree(project.folder / "models/cellularity")
    shutil.rmtree(project.folder / "reports/cellularity")
    for step in ("check", "ingest", "tiles", "mosaic", "blur", "split", "plan", *MODEL_STEPS):
        run_stage(project.folder, step, "cellularity", "resnet18")
    report = read_json(project.generated("cellularity/evaluate/details.json"))["models"]["resnet18"]["methods"]["icp"]
    assert (report["patients"], report["mean_width"] < 1) == ({"calibration": 33, "test": 6}, True)


def test_published_splits_by_patch_as_the_study_did(project, cohort, coverslip, run_stage, monkeypatch):
    cases = split_under("published", project, cohort, coverslip, run_stage, monkeypatch)
    assert cases["part"].value_counts().to_dict() == {"train": 1676, "validation": 359, "calibration": 359, "test": 185}
    assert cases["repeats"].sum() == 3900
    assert cases.groupby("patient")["part"].nunique().max() == 3
