"""Cross-validation through the stages and the commands."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import coverslip as library
from cohorts import cohort_of
from coverslip.cohort.cases import Cohort
from coverslip.core.arrays import read_arrays, split_numbered
from coverslip.core.files import read_json
from coverslip.serving.folder import Model
from coverslip.training.trainer import Trainer
from project import same_figures
from small_runs import distance

STEPS = ("split", "plan", "train", "infer", "calibrate", "evaluate", "plot", "package", "report")


@pytest.fixture
def with_folds(project, run_stage):
    def run(study, model, steps=STEPS, **changes):
        project.set(**{study: {"run": [model], "split": {"folds": 3}, "train": {"epochs": 2}}})
        project.set(**{study: changes})
        for folder in ("models", "reports"):
            shutil.rmtree(project.folder / folder / study, ignore_errors=True)
        for step in steps:
            run_stage(project.folder, step, study, model)
        return project.folder / "models" / study / model

    return run


@pytest.mark.parametrize(
    ("study", "model", "methods"),
    [
        (
            "grading",
            "resnet18",
            {"positive": 1, "rule_out_alpha": 0.2, "run": ["ordinal", "mondrian_site", "rule_out"]},
        ),
        ("cellularity", "resnet18", {}),
        ("segmentation", "fedavg", {"run": ["risk_federated", "rule_out"]}),
    ],
)
def test_the_folds_are_one_model_for_every_command(project, with_folds, coverslip, tmp_path, study, model, methods):
    folder = with_folds(study, model, conformal=methods)
    metrics, cases = project.metrics(study)[model], Cohort.load(project.generated(study, "split")).part("test")
    assert len(Model.load(folder).networks) == 3
    for text in (folder / "README.md", project.folder / f"reports/{study}/index.html"):
        assert "measured, not proved" in text.read_text()

    cohort = cohort_of(project, study, cases, tmp_path / "cohort")
    coverslip("evaluate", folder, cohort, "--out", tmp_path / "judged")
    same_figures(read_json(tmp_path / "judged/metrics.json")[study][model], metrics)

    default = next(iter(Model.load(folder).guarantees.methods))
    saved = pd.read_csv(project.folder / f"reports/{study}/test_cases.csv", dtype={"ordinal.set": str})
    saved = saved.rename(columns=lambda name: name.removeprefix(f"{default}.").replace("rule_out.cleared", "cleared"))
    found = library.load(folder).predict(project.folder / file for file in cases.get("slide_file", cases["image"]))
    answers = found.columns.intersection(["set", "lower", "upper", "safe_area", "cleared"])
    pd.testing.assert_frame_equal(found[answers], saved[answers], atol=1e-3)

    coverslip("recalibrate", folder, cohort, "--out", tmp_path / "local")
    assert "not proved" not in (tmp_path / "local/README.md").read_text()
    assert len(library.load(tmp_path / "local").predict(next(cohort.glob("*.[tp][in]*")))) == 1


def test_with_no_test_part_the_metrics_are_out_of_fold_and_there_is_no_verdict(project):
    stages = project.dvc("stage", "list", "--name-only")
    before = project.metrics("cellularity")["resnet18"]
    output = project.dvc(
        "exp", "run", "cellularity", "-S", "cellularity.split.folds=2", "-S", "cellularity.split.test=0"
    )
    after = project.metrics("cellularity")["resnet18"]
    assert project.dvc("stage", "list", "--name-only") == stages
    assert (after.keys(), after["icp"].keys()) == (before.keys(), before["icp"].keys())
    assert (after["icp"]["verdict"], after["val_r2"]) == (None, after["r2"])
    assert "out of fold, r2" in output
    assert "There is no verdict" in (project.folder / "reports/cellularity/index.html").read_text()
    tested = pd.read_csv(project.folder / "reports/cellularity/test_cases.csv")
    assert sorted(tested["case"]) == sorted(Cohort.load(project.generated("cellularity/ingest")).cases["case"])


def weights_of(project):
    return split_numbered(read_arrays(project.generated("cellularity/train/resnet18/weights.safetensors")))


def test_no_folds_network_depends_on_the_images_that_it_scores(project, with_folds):
    with_folds("cellularity", "resnet18", ["split", "train"], train={"keep": "best"})
    before, cases = weights_of(project), Cohort.load(project.generated("cellularity/split")).cases
    for file in cases.loc[cases["fold"].isin([1, -1]), "image"]:
        Image.fromarray(255 - np.array(Image.open(project.folder / file))).save(project.folder / file)
    with_folds("cellularity", "resnet18", ["blur", "split", "train"])
    assert [distance(*pair) == 0 for pair in zip(before, weights_of(project), strict=True)] == [False, True, False]


def test_a_killed_run_resumes_at_its_fold(project, with_folds, monkeypatch):
    with_folds("cellularity", "resnet18", ["split", "train"], train={"checkpoint_seconds": 0})
    uninterrupted, train_epoch, epochs = weights_of(project), Trainer.train_epoch, []

    def dying_once(self, rows, epoch, *rest):
        epochs.append(epoch)
        if len(epochs) == 4:
            raise KeyboardInterrupt
        return train_epoch(self, rows, epoch, *rest)

    monkeypatch.setattr(Trainer, "train_epoch", dying_once)
    with pytest.raises(SystemExit):
        with_folds("cellularity", "resnet18", ["train"])
    with_folds("cellularity", "resnet18", ["train"])
    assert epochs == [0, 1, 0, 1, 1, 0, 1]
    assert max(map(distance, uninterrupted, weights_of(project))) == 0
