"""A study of each task, added to a fresh project and run by real dvc."""

import json
import re
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest

import coverslip as library
from coverslip.cohort.cases import Cohort
from coverslip.core.params import read_params
from project import ROOT, SMALL_NETWORK, Project, commit_all

PATIENTS = 130
SHAPES = ("disc", "ring", "square")
OPTIONS = {
    "shape": ["--task", "classes", "--patient-pattern", r"(p\d+)", "--positive", "Square"],
    "severity": ["--task", "grades", "--classes", "None", "mild", "severe", "--positive", "mild"],
    "diameter": ["--task", "score", "--label-unit", "µm", "--title", "Spot <size>", "--patient-column", "MRN"],
    "outline": ["--task", "mask", "--lesion-values", "1", "--table", "data/raw/outline.csv"],
}
QUICK = {"epochs": 14, "batch": 8, "network": SMALL_NETWORK | {"freeze_batchnorm": False}, "image": {"pixels": 32}}
QUICK |= {"optimizer": {"lr": 0.003}, "augment": {"scale": 0}}


def spot(generator, shape, radius):
    """A bright shape on noise, and its mask."""
    mask, (x, y) = np.zeros((48, 48), np.uint8), generator.integers(20, 28, 2).tolist()
    if shape == "square":
        cv2.rectangle(mask, (x - radius, y - radius), (x + radius, y + radius), 255, -1)
    elif shape:
        cv2.circle(mask, (x, y), radius, 255, 3 if shape == "ring" else -1)
    return (generator.integers(0, 120, mask.shape) + mask // 2).astype(np.uint8), mask


def draw_cohorts(folder):
    generator, tables = np.random.default_rng(0), {name: [] for name in OPTIONS if name != "shape"}

    def save(name, pixels):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), pixels)

    for number in range(PATIENTS):
        file, radius, third = f"p{number}.png", int(generator.integers(5, 17)), number % 3
        save(f"shape/{SHAPES[third]}/{file}", spot(generator, SHAPES[third], 12)[0])
        save(f"severity/{file}", spot(generator, "disc" if third else None, 7 * third)[0])
        tables["severity"].append({"image": file, "patient": number, "label": ("None", "mild", "severe")[third]})
        save(f"diameter/{file}", spot(generator, "disc", radius)[0])
        tables["diameter"].append({"image": file, "MRN": number, "label": 5000 + 200 * radius})
        image, mask = spot(generator, "square" if number % 4 else None, radius)
        mask[:, :4] = 2  # another label, at the edge
        save(f"outline/{file}", image * np.uint16(16))
        save(f"outline/m{file}", np.where(mask == 255, 1, mask))
        tables["outline"].append({"image": file, "patient": number, "mask": f"m{file}"})
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / name / "cases.csv", index=False)
    (folder / "outline/cases.csv").rename(folder / "outline.csv")


@pytest.fixture(scope="module")
def own(finished, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("own") / "fresh", finished.environment)
    finished.run("coverslip", "init", project.folder)
    draw_cohorts(project.folder / "data/raw")
    for name, options in OPTIONS.items():
        project.run("coverslip", "add", name, "--data", f"data/raw/{name}", *options)
    loose = {"resplits": 200, "rule_out_alpha": 0.2}
    project.set(
        **{name: {"train": QUICK, "conformal": loose} for name in ("shape", "severity")},
        diameter={"train": QUICK, "conformal": {"resplits": 200}},
        outline={"train": QUICK, "conformal": loose | {"run": ["risk_federated", "rule_out"]}},
    )
    commit_all(project.folder)
    project.dvc("repro", *OPTIONS)
    return project


def files_of_test_part(project, study):
    return [project.folder / file for file in Cohort.load(project.generated(study, "split")).part("test")["image"]]


@pytest.mark.parametrize(
    ("study", "metric", "least"),
    [("shape", "auc", 0.95), ("severity", "qwk", 0.9), ("diameter", "r2", 0.8), ("outline", "dice", 0.8)],
)
def test_a_model_of_each_task_learns(own, study, metric, least):
    metrics = own.metrics(study)["main"]
    assert metrics[metric] > least
    assert metrics["gain_low"] > 0
    assert metrics["synthetic"] is False


def test_a_model_keeps_how_its_cohort_was_read(own):
    facts = library.load(own.folder / "models/outline/main").model.facts
    assert (facts.white_level, facts.lesion_values) == (4095, ["1"])


def test_dvc_sees_a_change_to_a_table_outside_its_folder(own, tmp_path):
    project = own.copy(tmp_path / "project")
    table = project.folder / "data/raw/outline.csv"
    table.write_text(table.read_text().replace("p7.png,7,", "p7.png,renamed,"))
    project.dvc("repro", "outline_ingest")
    assert "renamed" in project.generated("outline/ingest/cases.csv").read_text()


def test_a_colleague_without_the_raw_data_pulls_and_changes_alpha(own, tmp_path):
    project = own.copy(tmp_path / "project")
    project.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    commit_all(project.folder)
    project.dvc("push")
    clone = Project(tmp_path / "clone", own.environment)
    project.run("git", "clone", ".", clone.folder)
    (clone.folder / "data/raw").mkdir()
    shutil.copy(own.folder / "data/raw/outline.csv", clone.folder / "data/raw")  # a table that lies outside its folder
    clone.dvc("pull", "--allow-missing")
    assert library.load(clone.folder / "models/shape/main").model.guarantees.alpha == 0.1

    output = clone.dvc("exp", "run", "--allow-missing", "-S", "outline.conformal.alpha=0.3", "outline")
    assert not re.search(r"(ingest|train|infer)\.py", output)
    assert "made without the raw data" in (clone.folder / "reports/outline/index.html").read_text()
    project.set(outline={"conformal": {"alpha": 0.3}})
    project.dvc("repro", "outline_evaluate")
    assert clone.metrics("outline") == project.metrics("outline") != own.metrics("outline")


def test_they_need_no_phantoms_and_git_tracks_their_metrics(own):
    assert not own.generated("grading").exists()
    changed = {line[3:] for line in own.run("git", "status", "--porcelain", "--untracked-files=all").splitlines()}
    assert changed == {"dvc.lock", *(f"reports/{name}.json" for name in OPTIONS)}


@pytest.mark.parametrize("study", OPTIONS)
def test_nothing_speaks_of_the_built_in_studies(own, study):
    files = [own.folder / f"reports/{study}/index.html", own.folder / f"models/{study}/main/README.md"]
    texts = [re.sub(r'"data:[^"]*"', "", file.read_text()) for file in files]
    texts += [re.sub("<[^>]*>", "", figure.read_text()) for figure in own.folder.glob(f"reports/{study}/figures/*.svg")]
    assert not re.findall(r"(?i)prostat|H&(?:amp;)?E|ultrasound|cellularity|biops|patch|tumour|ISUP", " ".join(texts))


def test_a_score_keeps_its_unit_and_title(own):
    page = (own.folder / "reports/diameter/index.html").read_text()
    assert "<h1>Spot &lt;size&gt;</h1>" in page
    assert re.search(r"intervals [\d,]+ µm wide", page)
    assert 10 < own.metrics("diameter")["main"]["mae"] < 300


@pytest.mark.parametrize(("study", "figures"), [("shape", {"roc", "calibration"}), ("severity", {"calibration"})])
def test_classes_get_their_curves_and_recalls(own, study, figures):
    assert figures <= {file.stem.removeprefix("main-") for file in own.folder.glob(f"reports/{study}/figures/*.svg")}
    details = json.loads(own.generated(study, "evaluate/details.json").read_text())["models"]["main"]
    assert details["positive"] == {"shape": ["square"], "severity": ["mild", "severe"]}[study]
    assert all(low <= recall <= high for recall, low, high in details["by_class"].values())
    assert len(details["by_class"]) == 3


@pytest.mark.parametrize("study", ["shape", "severity", "outline"])
def test_predict_clears_the_cases_that_the_pipeline_did(own, study):
    model, files = library.load(own.folder / f"models/{study}/main"), files_of_test_part(own, study)
    cleared = pd.read_csv(own.folder / f"reports/{study}/test_cases.csv")["rule_out.cleared"].tolist()
    assert (
        model.predict(files)["cleared"].tolist()
        == model.predict(files, method="rule_out")["cleared"].tolist()
        == cleared
    )
    assert not model.predict(files, method="rule_out", alpha=0.01)["cleared"].any()
    assert own.metrics(study)["main"]["rule_out"]["cleared_negative"] > 0.8


def test_a_cleared_image_gets_an_empty_mask_and_keeps_its_safe_mask(own, tmp_path):
    project = own.copy(tmp_path / "project")
    project.set(outline={"conformal": {"rule_out_alpha": 0.5}})  # so that some drawn lesions are sure to be cleared
    project.dvc("repro", "outline")
    model, files = library.load(project.folder / "models/outline/main"), files_of_test_part(project, "outline")
    drawn = model.predict(files, method="rule_out", alpha=0.01)["lesion"]
    answers = model.predict(files, out=tmp_path / "out")
    emptied = answers[answers["cleared"] & drawn]
    assert len(emptied)
    for case in emptied.itertuples():
        assert (case.lesion, case.area) == (False, 0)
        assert not cv2.imread(str(tmp_path / "out" / case.mask)).any()
        assert cv2.imread(str(tmp_path / "out" / case.safe_mask)).any()
    tested = pd.read_csv(project.folder / "reports/outline/test_cases.csv")
    assert set(tested["dice"][emptied.index]) == {0}


@pytest.mark.parametrize("study", OPTIONS)
def test_a_notebook_gets_the_commands_table(own, coverslip, tmp_path, study):
    model, files = own.folder / f"models/{study}/main", files_of_test_part(own, study)[:5]
    coverslip("predict", model, *files, "--out", tmp_path / "out")
    written = pd.read_csv(tmp_path / "out/predictions.csv", keep_default_na=False)
    found = library.load(model).predict(map(str, files))
    pd.testing.assert_frame_equal(found, written.drop(columns=["mask", "safe_mask", "overlay"], errors="ignore"))
    assert found.attrs["summary"] == json.loads((tmp_path / "out/summary.json").read_text())


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my: data").mkdir()
    return [shutil.copy(ROOT / name, tmp_path / name) for name in ("params.yaml", "dvc.yaml")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["Grading", "--task", "mask"], "is taken"),
        (["grading_train", "--task", "mask"], "is taken"),
        (["null", "--task", "mask"], "is taken"),
        (["a b", "--task", "mask"], "add.name"),
        (["mine", "--task", "mask", "--positive", "x"], "no use for --positive"),
        (["mine", "--task", "score", "--range", "5", "1"], "from low to high"),
        (["mine", "--task", "score", "--data", "nowhere"], "nowhere is no folder"),
    ],
)
def test_a_mistaken_study_changes_nothing(coverslip, empty, arguments, words):
    with pytest.raises(SystemExit, match=words):
        coverslip("add", "--data", "my: data", *arguments)
    assert all(file.read_bytes() == (ROOT / file.name).read_bytes() for file in empty)


def test_a_users_text_stays_text_and_a_preset_leaves_the_study_alone(coverslip, empty, tmp_path):
    title = 'a "b": #c\n$d é'
    coverslip("add", "no", "--task", "classes", "--data", "my: data", "--title", title)
    added = read_params()["no"]
    assert (added["title"], added["data"]) == (title, "my: data")
    assert empty[0].read_text().startswith((ROOT / "params.yaml").read_text())
    shutil.copytree(ROOT / "presets", "presets")
    coverslip("preset", "published")
    assert read_params()["no"] == added


def test_the_manuals_new_task_needs_its_own_folder_and_one_line(own, tmp_path):
    project = own.copy(tmp_path / "project")
    page, tasks = (ROOT / "docs/extending.md").read_text(), project.folder / "stages/coverslip/tasks"
    for name, code in re.findall(r"```python\n# tasks/(\S+)\n(.*?)```", page, re.DOTALL):
        (tasks / name).parent.mkdir(exist_ok=True)
        (tasks / name).write_text(code)
    registry = tasks / "__init__.py"
    registry.write_text(registry.read_text().replace('"mask")', '"mask", "count")'))
    project.set(diameter={"task": "count", "train": {"epochs": 8, "loss": {"name": "l1"}}})
    output = project.dvc("repro", "diameter_evaluate", "outline_train")
    assert "train.py outline" not in output
    assert 0 <= project.metrics("diameter")["main"]["within_one"] <= 1
