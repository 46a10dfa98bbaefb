import shutil

import pytest

from coverslip.cohort.cases import Cohort
from coverslip.inference.folder import Model
from project import DEFAULT_MODELS


def cohort_of(project, study, cases, folder):
    """The cases' raw files with a cases.csv, as a hospital would bring them."""

    def copied(file):
        return shutil.copy(project.folder / file, folder / file.replace("/", "-")).name

    folder.mkdir()
    table = cases[["patient", "site"]].assign(image=cases.get("slide_file", cases["image"]).map(copied))
    if study == "segmentation":
        table = table.assign(mask=cases["masks"].map(lambda files: list(map(copied, files)))).explode("mask")
    else:
        table["label"] = cases["label"]
    table.to_csv(folder / "cases.csv", index=False)
    return folder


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

    for part in ("calibration", "train"):
        cohort = cohort_of(finished, study, split.part(part), tmp_path / part)
        coverslip("recalibrate", old, cohort, "--out", tmp_path / f"on {part}")
        assert (tmp_path / f"on {part}/weights.safetensors").read_bytes() == (old / "weights.safetensors").read_bytes()
    assert all(same_thresholds(tmp_path / "on calibration"))
    assert not all(same_thresholds(tmp_path / "on train"))


def test_too_few_patients_are_told_how_many_are_needed(finished, coverslip, tmp_path):
    cases = Cohort.load(finished.generated("cellularity/split")).cases
    eight = cohort_of(
        finished, "cellularity", cases[cases["patient"].isin(cases["patient"].unique()[:8])], tmp_path / "8"
    )
    with pytest.raises(SystemExit, match="needs at least 9 patients; the cohort has 8"):
        coverslip("recalibrate", finished.folder / "models/cellularity/resnet18", eight, "--out", tmp_path / "new")
    assert not (tmp_path / "new").exists()
