"""The pipeline under real dvc."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
from PIL import Image
from timm.models._hub import save_for_hf

from coverslip.cohort.cases import Cohort
from project import STUDIES, TINY, Project, commit_all

AFTER_INFERENCE = {"check", "plan", "calibrate", "evaluate", "plot", "package", "report", "summary"}


def steps_in(output):
    return set(re.findall(r"> python stages/(\w+)\.py", output)) - {"environment"}  # which always runs


def files_of(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and ".git" not in file.parts]
    return {file.relative_to(folder): file.read_bytes() for file in files}


def test_a_second_run_runs_nothing_even_beside_bytecode(project):
    (project.folder / "stages/coverslip/core/__pycache__").mkdir(exist_ok=True)
    (project.folder / "stages/coverslip/core/__pycache__/new.pyc").write_text("new")
    assert not steps_in(project.dvc("repro"))
    assert not project.run("git", "status", "--porcelain")


def test_metrics_have_the_public_names_and_no_nan(finished):
    expected = {
        "grading": ("resnet18", {"accuracy", "qwk", "val_qwk"}, "ordinal", {"coverage", "mean_size", "fsc", "ssc"}),
        "cellularity": ("resnet18", {"r2", "mae", "pk", "val_r2"}, "cqr", {"coverage", "mean_width", "fsc"}),
        "segmentation": ("fedavg", {"dice", "pooled_dice", "false_mass", "missed_mass"}, "risk_site", {"miss_rate"}),
    }
    for study, (model, metrics, method, figures) in expected.items():
        found = finished.metrics(study)[model]
        assert metrics <= found.keys()
        assert figures | {"verdict"} <= found[method].keys()
        assert found["synthetic"] is True
        assert "NaN" not in json.dumps(found)


@pytest.mark.parametrize("study", STUDIES)
def test_no_patient_is_in_two_parts(finished, study):
    cases = Cohort.load(finished.generated(study, "split")).cases
    assert cases["part"].nunique() == 4
    assert (cases.groupby("patient")["part"].nunique() == 1).all()


def test_a_new_alpha_retrains_nothing_and_shows_in_every_diff(project):
    width, before = "cellularity.resnet18.icp.mean_width", project.metrics("cellularity")["resnet18"]["icp"]

    def change(*revisions):
        return json.loads(project.dvc("metrics", "diff", "--json", *revisions))["reports/cellularity.json"]

    output = project.dvc("exp", "run", "--name", "loose", "-S", "cellularity.conformal.alpha=0.2")
    assert steps_in(output) == AFTER_INFERENCE
    assert change()[width]["old"] == before["mean_width"] > change()[width]["new"]
    assert "cellularity.resnet18.r2" not in change()

    project.dvc(
        "exp", "run", "cellularity_evaluate", "--queue", "--name", "looser", "-S", "cellularity.conformal.alpha=0.4"
    )
    project.dvc("exp", "run", "--run-all")
    assert change("loose", "looser")[width]["diff"] < 0


def test_a_folder_of_weights_reaches_a_run_in_a_copy_once_dvc_has_it(project):
    save_for_hf(timm.create_model("test_resnet"), project.folder / "networks/mine", safe_serialization=True)
    choice = "cellularity.models.resnet18.network.name=local-dir:networks/mine"
    command = ("exp", "run", "--temp", "-S", choice, "cellularity_networks")
    assert "`dvc add networks/mine`" in project.dvc(*command, fails=True)
    project.dvc("add", "networks/mine")
    commit_all(project.folder)
    assert "networks" in steps_in(project.dvc(*command))


def test_an_edit_to_plotting_code_reruns_only_plots(project):
    with (project.folder / "stages/coverslip/reporting/figures/canvas.py").open("a") as code:
        code.write("matplotlib.rcParams['font.size'] = 10\n")
    assert steps_in(project.dvc("repro", "cellularity")) == {"plot", "report", "summary"}


def edit(project, file, line="# an edit"):
    with (project.folder / "stages/coverslip" / file).open("a") as code:
        code.write(f"{line}\n")


def test_an_edit_reruns_only_what_it_could_change(project):
    for file in ("splitting/parts.py", "tasks/mask/sampling.py", "tasks/score/learning.py", "federation/rules.py"):
        edit(project, file)
    output = project.dvc("repro", "segmentation_train")
    assert steps_in(output) == {"check", "split", "plan", "train"}
    assert re.findall(r"train\.py segmentation (\w+)", output) == ["fedavg"]


def test_a_new_version_of_timm_retrains(project, tmp_path):
    (newer := tmp_path / "newer/timm-99.0.dist-info").mkdir(parents=True)
    (newer / "METADATA").write_text("Name: timm\nVersion: 99.0\n")
    command = ("env", f"PYTHONPATH={newer.parent}", "python", "-m", "dvc", "repro", "cellularity_train")
    assert steps_in(project.run(*command)) == {"networks", "embed", "train"}


def test_a_bad_parameter_or_file_names_itself_and_loses_nothing(project):
    before = files_of(project.folder / "models") | files_of(project.folder / "reports")
    output = project.dvc("exp", "run", "cellularity", "-S", "cellularity.train.optimizer.lr=fast", fails=True)
    assert "cellularity.train.optimizer.lr" in output
    assert steps_in(output) == {"check"}

    project.run("git", "checkout", "params.yaml")
    shutil.copytree(project.generated("cellularity/phantoms"), project.folder / "data/raw/mine")
    broken = next(project.folder.glob("data/raw/mine/**/*.tif"))
    broken.write_bytes(b"not an image")
    project.set(cellularity={"data": "data/raw/mine"})
    assert broken.name in project.dvc("repro", "cellularity", fails=True)
    assert files_of(project.folder / "models") | files_of(project.folder / "reports") == before


@pytest.fixture(scope="module")
def with_own_cohort(finished, tmp_path_factory):
    """A cohort in the project's tests/ folder, where git tracks other files, run as an experiment."""
    project = finished.copy(tmp_path_factory.mktemp("own") / "project")
    cohort, cases = project.folder / "tests/my cohort", Cohort.load(project.generated("cellularity/ingest")).cases
    table = pd.DataFrame({"image": [f"Zq{row}.png" for row in cases.index], "label": cases["label"]})
    cohort.mkdir(parents=True)
    for old, new in zip(cases["image"], table["image"], strict=True):
        Image.open(project.folder / old).save(cohort / new)
    table.assign(patient="Zq-" + cases["patient"]).to_csv(cohort / "cases.csv", index=False)
    before = files_of(cohort)
    project.set(cellularity={"data": "tests/my cohort"})
    project.dvc("exp", "run", "--name", "mine", "cellularity")
    assert files_of(cohort) == before
    return project


def test_nothing_private_reaches_git(with_own_cohort):
    run = with_own_cohort.run
    tracked = {"dvc.lock", "params.yaml", "reports/cellularity.json"}
    assert {line[3:] for line in run("git", "status", "--porcelain", "--untracked-files=all").splitlines()} == tracked
    commit = run("git", "for-each-ref", "--format=%(objectname)", "refs/exps/*/*/mine").strip()
    assert set(run("git", "diff", "--name-only", "HEAD", commit).splitlines()) == tracked
    assert "Zq" not in run("git", "diff", "HEAD", commit)


def test_a_model_folder_holds_no_identifier(with_own_cohort):
    files = files_of(with_own_cohort.folder / "models/cellularity/resnet18")
    assert {name.suffix for name in files} == {".json", ".md", ".safetensors"}
    assert not [name for name, content in files.items() if re.search(rb"Zq-|Zq\d+\.png|my cohort", content)]


def test_one_changed_pixel_retrains_and_plots_diff_shows_both_runs(with_own_cohort, tmp_path):
    project = with_own_cohort.copy(tmp_path / "project")
    commit_all(project.folder)
    file = project.folder / Cohort.load(project.generated("cellularity/split")).part("train")["image"][0]
    pixels = np.array(Image.open(file))
    pixels[0, 0, 0] ^= 1
    Image.fromarray(pixels).save(file)
    assert "train" in steps_in(project.dvc("repro", "cellularity_train"))

    plots = json.loads(project.run("sh", "-c", "python -m dvc plots diff --json 2>/dev/null"))
    (plot,) = plots["data"]["reports/cellularity/curves/resnet18.csv"]
    assert set(plot["revisions"]) == {"HEAD", "workspace"}
    assert {point["rev"] for point in plot["content"]["data"]["values"]} == {"HEAD", "workspace"}


def test_a_deselected_model_leaves_every_result_and_comes_back_from_the_cache(project):
    (project.folder / "models/segmentation/my copy").mkdir()
    project.set(segmentation={"run": ["central"]})
    assert "train" not in steps_in(project.dvc("repro", "segmentation_report"))
    assert {path.name for path in (project.folder / "models/segmentation").iterdir()} == {"central", "my copy"}
    assert [path.name for path in (project.folder / "reports/segmentation/curves").iterdir()] == ["central.csv"]
    assert list(project.metrics("segmentation")) == ["central"]
    assert "fedavg" not in (project.folder / "reports/segmentation/index.html").read_text()
    project.run("git", "checkout", "params.yaml")
    assert "train" not in steps_in(project.dvc("repro", "segmentation_package"))
    assert (project.folder / "models/segmentation/fedavg/model.json").exists()


def test_it_installs_from_a_git_url_and_gives_the_same_result(finished, source, tmp_path):
    project = Project.installed(f"git+{source.as_uri()}", tmp_path)
    assert (project.folder / "params.yaml").read_bytes() == (source / "params.yaml").read_bytes()
    project.set(**TINY)
    project.dvc("repro", "cellularity")
    assert project.metrics("cellularity") == finished.metrics("cellularity")
    assert files_of(project.folder / "models/cellularity") == files_of(finished.folder / "models/cellularity")
