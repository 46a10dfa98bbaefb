import shutil

import pandas as pd
import pytest

from cohorts import cohort_of
from coverslip.cohort.cases import Cohort
from coverslip.config.phantoms import PhantomSettings
from coverslip.core.files import read_json
from coverslip.phantoms import patches
from project import DEFAULT_MODELS, same_figures


@pytest.fixture
def evaluate(finished, coverslip, tmp_path):
    """With a copy of the model's folder, away from its project."""

    def run(model, cohort, *options):
        folder = shutil.copytree(finished.folder / "models" / model, tmp_path / "received", dirs_exist_ok=True)
        coverslip("evaluate", folder, cohort, "--out", tmp_path / "out", *options)
        return read_json(tmp_path / "out/metrics.json")

    return run


@pytest.mark.parametrize(("study", "model"), DEFAULT_MODELS)
def test_the_pipelines_test_cases_give_the_pipelines_metrics(finished, evaluate, tmp_path, study, model):
    cases = Cohort.load(finished.generated(study, "split")).part("test")
    found = evaluate(f"{study}/{model}", cohort_of(finished, study, cases, tmp_path / "cohort"))
    same_figures(found[study][model], finished.metrics(study)[model])
    assert f"the model {model} with" in (tmp_path / "out/index.html").read_text()
    assert len(pd.read_csv(tmp_path / "out/test_cases.csv")) == len(cases)
    table = pd.read_csv(tmp_path / "out/table.csv").set_index("metric")
    assert table["low"].drop("unfamiliar").notna().mean() > 0.9


@pytest.mark.parametrize(("part", "role"), [("train", "trained or chose"), ("calibration", "calibrated")])
def test_cases_that_shaped_the_model_are_refused(finished, evaluate, coverslip, tmp_path, part, role):
    cases = Cohort.load(finished.generated("cellularity/split")).part(part)
    cohort = cohort_of(finished, "cellularity", cases, tmp_path / "cohort")
    with pytest.raises(SystemExit, match=f"{role} the model: .* images match"):
        evaluate("cellularity/resnet18", cohort)
    with pytest.raises(SystemExit, match=f"{role} the model, in {len(cases)} images"):
        coverslip("evaluate", finished.folder / "models/cellularity/resnet18", cohort, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_broken_promise_says_what_recalibrating_needs_and_that_restores_it(evaluate, coverslip, tmp_path, capsys):
    """A hospital whose readers give every patch the top score."""
    for name, seed, count in (("new", 1, 40), ("more", 2, 12)):
        patches.draw(tmp_path / name, PhantomSettings(patients=count, seed=seed))
        labels = tmp_path / name / "datasets/train_labels.csv"
        pd.read_csv(labels).assign(y=1).to_csv(labels, index=False)
    assert (
        evaluate("cellularity/resnet18", tmp_path / "new", "--alpha", 0.4)["cellularity"]["resnet18"]["icp"]["verdict"]
        == "broken"
    )
    assert (
        "icp is broken here. `coverslip recalibrate` restores it from at least 2 labelled patients"
        in capsys.readouterr().out
    )

    coverslip("recalibrate", tmp_path / "received", tmp_path / "more", "--alpha", 0.4, "--out", tmp_path / "local")
    coverslip("evaluate", tmp_path / "local", tmp_path / "new", "--out", tmp_path / "again")
    assert read_json(tmp_path / "again/metrics.json")["cellularity"]["resnet18"]["icp"]["verdict"] == "kept"
    with pytest.raises(SystemExit, match="that calibrated the model"):
        coverslip("evaluate", tmp_path / "local", tmp_path / "more", "--out", tmp_path / "own")
