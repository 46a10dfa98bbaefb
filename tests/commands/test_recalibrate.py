import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from cohorts import cohort_of
from coverslip.cohort.cases import Cohort
from coverslip.core.errors import CoverslipError
from coverslip.serving.folder import Model
from project import DEFAULT_MODELS


@pytest.mark.parametrize(("study", "model"), DEFAULT_MODELS)
def test_the_calibration_cases_give_the_pipelines_thresholds_and_others_do_not(
    finished, coverslip, tmp_path, study, model
):
    split, old = Cohort.load(finished.generated(study, "split")), finished.folder / "models" / study / model

    def same_thresholds(new):
        before, after = (Model.load(folder).guarantees.calibrations for folder in (old, new))
        return [
            after[name].thresholds(0.5) == pytest.approx(each.thresholds(0.5), abs=1e-4)
            for name, each in before.items()
        ]

    for part in ("calibration", "test"):
        cohort = cohort_of(finished, study, split.part(part), tmp_path / part)
        coverslip("recalibrate", old, cohort, "--out", tmp_path / f"on {part}")
        assert (tmp_path / f"on {part}/weights.safetensors").read_bytes() == (old / "weights.safetensors").read_bytes()
    assert all(same_thresholds(tmp_path / "on calibration"))
    assert not all(same_thresholds(tmp_path / "on test"))


def test_too_few_patients_are_told_how_many_are_needed(finished, coverslip, tmp_path):
    cases = Cohort.load(finished.generated("cellularity/split")).cases
    eight = cohort_of(
        finished, "cellularity", cases[cases["patient"].isin(cases["patient"].unique()[:8])], tmp_path / "8"
    )
    with pytest.raises(SystemExit, match="needs at least 9 patients; the cohort has 8"):
        coverslip("recalibrate", finished.folder / "models/cellularity/resnet18", eight, "--out", tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.fixture
def recalibrate(finished, coverslip, tmp_path):
    """With the cellularity model inside its project, or `alone`, as a hospital would receive it."""
    model = finished.folder / "models/cellularity/resnet18"

    def run(cases, *options, alone=False, **columns):
        scratch = Path(tempfile.mkdtemp(dir=tmp_path))
        folder = shutil.copytree(model, scratch / "model") if alone else model
        cohort = cohort_of(finished, "cellularity", cases, scratch / "cohort", **columns)
        coverslip("recalibrate", folder, cohort, "--out", scratch / "new", *options)
        return Model.load(scratch / "new")

    return run


@pytest.fixture
def split(finished):
    return Cohort.load(finished.generated("cellularity/split"))


def test_the_folder_alone_refuses_its_own_training_cases_under_any_ids(recalibrate, split, capsys):
    training = split.part("train")
    with pytest.raises(SystemExit, match="overlaps the cases that trained or chose the model"):
        recalibrate(training, alone=True, patient="new " + training["patient"])
    renewed = recalibrate(split.part("test"), alone=True)
    assert "a few shared patients would go unnoticed" in capsys.readouterr().out
    with pytest.raises(CoverslipError, match="overlaps"):
        renewed.seen["trained"].require_unseen(training)


def test_in_the_project_one_shared_image_or_id_is_refused(recalibrate, split):
    test, chose = split.part("test"), split.part("validation")[:1]
    with pytest.raises(SystemExit, match="in 1 images"):
        recalibrate(pd.concat([test, chose.assign(patient="new")]))
    same_id = test["patient"].replace(test["patient"][0], chose["patient"][0].lower())
    with pytest.raises(SystemExit, match=r"in 1 ids.*--other-patients"):
        recalibrate(test, patient=same_id)
    assert recalibrate(test, "--other-patients", patient=same_id).guarantees.reference.patients.sum() == 10


def test_a_patient_with_one_training_row_does_not_calibrate(recalibrate, split):
    cases = pd.concat([split.part("calibration"), split.part("test")], ignore_index=True)
    renewed = recalibrate(cases, split=["train"] + [""] * (len(cases) - 1))
    assert renewed.guarantees.reference.patients.sum() == cases["unit"].nunique() - 1


def test_patients_must_be_named_or_declared_unknown(recalibrate, split, capsys):
    with pytest.raises(SystemExit, match="does not say whose image is whose"):
        recalibrate(split.part("test"), patient="")
    recalibrate(split.part("test"), "--unit", "case", patient="")
    assert f"Calibrated on {len(split.part('test'))} images" in capsys.readouterr().out


def test_phantoms_of_another_seed_stand_in_for_a_new_hospital(project, coverslip, run_stage, tmp_path):
    shutil.rmtree(phantoms := project.generated("cellularity/phantoms"))
    project.set(cellularity={"phantoms": {"seed": 1, "patients": 12}})
    run_stage(project.folder, "phantoms", "cellularity")
    coverslip("recalibrate", project.folder / "models/cellularity/resnet18", phantoms, "--out", tmp_path / "new")
    assert Model.load(tmp_path / "new").guarantees.reference.patients.sum() == 12


def test_a_private_model_keeps_no_filter(project, run_stage):
    assert Model.load(project.folder / "models/segmentation/fedavg").seen.keys() == {"trained", "calibrated"}
    project.set(segmentation={"run": ["private"], "train": {"epochs": 1}})
    for step in ("train", "infer", "calibrate", "evaluate", "package"):
        run_stage(project.folder, step, "segmentation", "private")
    assert Model.load(project.folder / "models/segmentation/private").seen == {}
