"""The model attention, from raw slides and from files of features to a model folder."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import openslide
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import coverslip
from coverslip.cohort.cases import Cohort
from coverslip.conformal import METHODS, Rows, calibrate
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json
from coverslip.encoders import store
from coverslip.networks.attention import GatedAttention
from coverslip.slides.grid import read_tiles
from coverslip.slides.reading import open_slide
from coverslip.tasks.grades.learning import GradeLearning
from coverslip.tasks.grades.metrics import rounded_mean
from project import SMALL_NETWORK
from small_runs import bag_cases, on_bags

ENCODER = {"name": "local-dir:networks/vit", "pixels": 32, "microns_per_pixel": 4}
ON_SLIDES = {
    "phantoms": {"patients": 40},
    "run": ["resnet18", "attention"],
    "models": {
        "resnet18": {"network": SMALL_NETWORK, "epochs": 1, "image": {"pixels": 32}},
        "attention": {"encoder": ENCODER, "epochs": 2, "single_grade": "mean"},
    },
    "conformal": {"run": ["ordinal"]},
}


@pytest.fixture(scope="module")
def slides(tmp_path_factory, run_study):
    folder = run_study(tmp_path_factory.mktemp("slides"), "grading", ON_SLIDES, ["phantoms"])
    return run_study(folder, "grading", ON_SLIDES)


@pytest.fixture(scope="module")
def tested(slides):
    cases = Cohort.load(slides / "data/generated/grading/split").part("test")
    answers = pd.read_csv(slides / "data/generated/grading/evaluate/attention.csv", dtype={"ordinal.set": str})
    return answers.merge(cases[["case", "slide_file"]])


@pytest.fixture
def embedded(monkeypatch):
    """The slides that are embedded from here on."""
    seen, embed = [], store.embed_slide
    monkeypatch.setattr(store, "embed_slide", lambda slide, *rest: (embed(slide, *rest), seen.append(slide)))
    return seen


def features_of(folder, slide):
    return next(folder.glob(f"data/generated/features/*/{Path(slide).stem}.*.h5"))


def test_padding_and_the_order_of_tiles_change_nothing():
    pool, bag = GatedAttention(8, 16, 0), torch.randn(1, 5, 8)
    torch.testing.assert_close(pool(torch.cat([bag.flip(1), torch.zeros(1, 3, 8)], 1)), pool(bag))


def test_features_are_in_tridents_layout_and_cover_the_tissue(slides, tested):
    slide = slides / tested["slide_file"][0]
    with h5py.File(features_of(slides, slide)) as file:
        corners, side = file["coords"][:], file["coords"].attrs["patch_size_level0"]
        assert (file["features"].shape, file["features"].attrs["encoder"]) == ((len(corners), 64), ENCODER["name"])
    source = openslide.OpenSlide(slide)
    assert side == round(32 * 4 / float(source.properties["openslide.mpp-x"]))
    pixels = np.asarray(source.read_region((0, 0), 0, source.dimensions))[..., :3]
    stained = (pixels[..., 0].astype(int) - pixels[..., 1]) > 15
    inside = sum(stained[y : y + side, x : x + side].sum() for x, y in corners)
    assert inside > 0.8 * stained.sum()
    assert len(corners) * side**2 < 2.5 * stained.sum()
    with open_slide(slide) as ours:
        tiles = np.concatenate(list(read_tiles(ours, corners, 64, 64, batch=2)))
    assert (tiles == [pixels[y : y + 64, x : x + 64] for x, y in corners]).all()


def test_only_new_or_unfinished_slides_are_embedded(slides, tmp_path, run_study, embedded):
    folder = shutil.copytree(slides, tmp_path / "project")
    other_head = {"run": ["wide"], "models": {"wide": {"network": {"name": "attention"}, "encoder": ENCODER}}}
    run_study(folder, "grading", other_head | {"split": {"seed": 1}}, ["embed"])
    assert not embedded
    shutil.rmtree(folder / "data/generated/grading/phantoms")
    run_study(folder, "grading", other_head | {"phantoms": {"patients": 43}}, ["phantoms", "ingest", "tiles", "embed"])
    assert len(embedded) == 3
    features_of(folder, embedded[0]).unlink()
    run_study(folder, "grading", other_head, ["embed"])
    assert embedded[3:] == embedded[:1]
    other_head["models"]["wide"]["encoder"] = ENCODER | {"microns_per_pixel": 5}
    run_study(folder, "grading", other_head, ["embed"])
    assert len(embedded) == 4 + 43


def test_predict_gives_the_pipelines_answers_and_shows_where(slides, tested, tmp_path):
    model = coverslip.load(slides / "models/grading/attention", encoder=slides / "networks/vit")
    table = model.predict([slides / file for file in tested["slide_file"][:3]], out=tmp_path)
    assert table.filter(like="prob_").to_numpy() == pytest.approx(tested[:3].filter(like="prob_").to_numpy(), abs=1e-5)
    assert list(table["set"]) == list(tested["ordinal.set"][:3])
    assert list(table["prediction"].astype(int)) == list(rounded_mean(table.filter(like="prob_").to_numpy()))
    assert "not an outline of the tumour" in " ".join(table.attrs["summary"]["notes"])
    where = tmp_path / table["where"][0]
    assert {file.name for file in where.glob("*.png")} == {"tiles.png", "attention.png", "top_tiles.png"}
    tiles, attention = read_json(where / "tiles.geojson")["features"], pd.read_csv(where / "attention.csv")
    assert [tile["geometry"]["coordinates"][0][0] for tile in tiles] == attention[["x_px", "y_px"]].to_numpy().tolist()
    assert attention["attention"].is_monotonic_decreasing
    assert sum(tile["properties"]["measurements"]["attention"] for tile in tiles) == pytest.approx(1)


def test_both_kinds_of_model_show_their_tiles_in_one_report(slides, tested, tmp_path):
    page = (slides / "reports/grading/index.html").read_text()
    assert all(f"figures/{model}-where-1.geojson" in page for model in ON_SLIDES["run"])
    assert "not an outline of the tumour" in page
    table = coverslip.load(slides / "models/grading/resnet18").predict(slides / tested["slide_file"][0], out=tmp_path)
    assert len(read_json(tmp_path / table["where"][0] / "tiles.geojson")["features"]) == 9


def test_a_model_folder_names_its_encoder_and_takes_no_other(slides, tested, tmp_path):
    folder, slide = slides / "models/grading/attention", slides / tested["slide_file"][0]
    assert (folder / "weights.safetensors").stat().st_size < 100_000
    assert read_json(folder / "model.json")["facts"]["features"]["sha256"] in (folder / "README.md").read_text()
    without_encoder = coverslip.load(folder)
    assert without_encoder.predict(features_of(slides, slide))["set"][0] == tested["ordinal.set"][0]
    with pytest.raises(CoverslipError, match="networks/vit must hold"):
        without_encoder.predict(slide)
    other = shutil.copytree(slides / "networks/vit", tmp_path / "other")
    config = read_json(other / "config.json")
    config["pretrained_cfg"]["mean"] = [0.2] * 3
    (other / "config.json").write_text(json.dumps(config))
    with pytest.raises(CoverslipError, match="prepares images differently"):
        coverslip.load(folder, encoder=other).predict(slide)
    (other / "model.safetensors").write_bytes((other / "model.safetensors").read_bytes()[:-4] + b"\0\0\0\1")
    with pytest.raises(CoverslipError, match="the encoder at hand has the weights"):
        coverslip.load(folder, encoder=other).predict(slide)
    with h5py.File(tmp_path / "uni.h5", "w") as file:
        file.create_dataset("features", data=np.ones((3, 64))).attrs["encoder"] = "uni_v1"
    assert "64 features from uni_v1, but this model" in without_encoder.predict(tmp_path / "uni.h5")["error"][0]


def test_another_cohort_of_slides_is_judged_and_recalibrates(slides, tested, tmp_path, coverslip):
    cohort = tmp_path / "cohort"
    cohort.mkdir()
    names = [Path(shutil.copy(slides / file, cohort)).name for file in tested["slide_file"]]
    tested[["label", "patient", "site"]].assign(image=names).to_csv(cohort / "cases.csv", index=False)
    common = (slides / "models/grading/attention", cohort, "--encoder", slides / "networks/vit", "--alpha", 0.2)
    coverslip("evaluate", *common, "--out", tmp_path / "judged")
    coverslip("recalibrate", *common, "--out", tmp_path / "renewed")
    ours, theirs = (
        read_json(file)["grading"]["attention"]
        for file in (tmp_path / "judged/metrics.json", slides / "reports/grading.json")
    )
    assert (ours["qwk"], ours["accuracy"]) == (theirs["qwk"], theirs["accuracy"])
    assert read_json(tmp_path / "renewed/model.json")["facts"]["single_grade"] == "mean"


@pytest.mark.parametrize(
    ("study", "changes", "metric"),
    [
        ("grading", {"task": "classes", "conformal": {"run": ["icp", "mondrian_blur"]}, "split": {"folds": 2}}, "auc"),
        ("cellularity", {"train": {"federation": {}}}, "r2"),
    ],
)
def test_a_cohort_of_features_learns_where_to_look_with_no_slides(tmp_path, run_study, study, changes, metric):
    (data := tmp_path / "bags").mkdir()
    cases = bag_cases(data, count=160, sites=("a", "b"))
    (data / "prepared.npy").unlink()
    cases.assign(image=cases["bag"], patient=cases["unit"])[["image", "label", "patient", "site"]].to_csv(
        data / "cases.csv"
    )
    loss = {"name": "cross_entropy" if study == "grading" else "l1"}
    head = {"network": {"name": "attention"}, "epochs": 10, "keep": "last", "loss": loss, "optimizer": {"lr": 0.01}}
    run_study(tmp_path, study, changes | {"data": "bags", "run": ["head"], "models": {"head": head}})
    assert read_json(tmp_path / f"reports/{study}.json")[study]["head"][metric] > 0.9
    np.save(tmp_path / "strange.npy", np.load(data / "0.npy") + 3)
    np.save(tmp_path / "narrow.npy", np.ones((3, 7)))
    files = [*cases.loc[cases["label"] == 1, "bag"][:10], tmp_path / "strange.npy", tmp_path / "narrow.npy"]
    table = coverslip.load(tmp_path / f"models/{study}/head").predict(files, out=tmp_path / "out")
    assert table["unfamiliar"][10] and table["unfamiliar"][:10].mean() < 0.5
    assert "holds 7 features" in table["error"][11]
    assert all(pd.read_csv(tmp_path / "out" / where / "attention.csv")["tile"][0] < 2 for where in table["where"][:10])


def test_an_image_network_is_refused_for_features(tmp_path, run_study):
    cases = bag_cases(tmp_path, count=60)
    (tmp_path / "prepared.npy").unlink()
    cases.assign(image=cases["bag"], patient=cases["unit"])[["image", "label", "patient"]].to_csv(
        tmp_path / "cases.csv"
    )
    with pytest.raises(SystemExit, match=r"network\.name is attention"):
        run_study(tmp_path, "grading", {"data": "."}, ["ingest", "tiles", "mosaic", "blur", "split", "plan"])


def test_a_frozen_encoder_gives_masks_with_a_small_head(tmp_path, run_study):
    head = {"encoder": {"name": ENCODER["name"], "pixels": 64, "layers": [2, 4]}, "epochs": 2}
    changes = {"phantoms": {"patients": 90}, "run": ["private_patients"], "models": {"private_patients": head}}
    changes |= {"train": {"image": {"pixels": 32}}, "conformal": {"alpha": 0.3}}
    run_study(run_study(tmp_path, "segmentation", changes, ["phantoms"]), "segmentation", changes)
    metrics = read_json(tmp_path / "reports/segmentation.json")["segmentation"]["private_patients"]
    assert (metrics["steps"], metrics["epsilon"] <= 8, metrics["bytes_sent"] < 1e6) == (8, True, True)
    folder = tmp_path / "models/segmentation/private_patients"
    assert not read_json(folder / "model.json")["seen"]
    case = Cohort.load(tmp_path / "data/generated/segmentation/infer/private_patients").cases.iloc[0]
    table = coverslip.load(folder, encoder=tmp_path / "networks/vit").predict(
        tmp_path / case["image"], out=tmp_path / "out"
    )
    assert (tmp_path / "out" / table["safe_mask"][0]).is_file()
    assert "holds only features" in coverslip.load(folder).predict(features_of(tmp_path, case["image"]))["error"][0]


@given(st.integers(0, 1000), st.sampled_from(["icp", "aps", "ordinal", "mondrian_class"]))
def test_the_mean_grade_lies_in_its_set(seed, method):
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet(np.full(6, 0.3), 200)
    rows = Rows(probabilities=probabilities, labels=probabilities.argmax(1), single=rounded_mean(probabilities))
    sets = calibrate(rows, METHODS[method]).predict(rows, 0.3).sets
    assert sets[np.arange(200), rows.single].all()
    assert method != "ordinal" or (np.abs(np.diff(sets.astype(int), prepend=0, append=0)).sum(1) == 2).all()


@pytest.mark.parametrize(("of_mean", "chosen"), [(0.6, "mean"), (0.4, "likeliest")])
def test_validation_chooses_the_single_grade(of_mean, chosen):
    history = [{"val_qwk": 0.5, "val_qwk_of_mean": value} for value in (1 - of_mean, of_mean)]
    assert GradeLearning.choices([history], on_bags(single_grade="auto")) == {"single_grade": chosen}
