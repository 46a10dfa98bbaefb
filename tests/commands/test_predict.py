import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
import torch
from PIL import Image

from coverslip.cohort.cases import Cohort
from coverslip.formats.images import read_image, to_rgb
from coverslip.formats.masks import read_mask
from coverslip.serving.files import unique_stems
from coverslip.serving.folder import Model
from project import DEFAULT_MODELS


@pytest.fixture
def predict(finished, coverslip, tmp_path, monkeypatch):
    monkeypatch.chdir(finished.folder)

    def run(model, *arguments, out="out"):
        coverslip("predict", finished.folder / "models" / model, *arguments, "--out", tmp_path / out)
        return table_in(tmp_path / out / "predictions.csv")

    return run


def table_in(file):
    text = dict.fromkeys(("unfamiliar", "set", "ordinal.set"), str)
    return pd.read_csv(file, dtype=text, keep_default_na=False)


def cases_of(project, study):
    cases = Cohort.load(project.generated(study, "split")).part("test")
    return cases.assign(file=cases.get("slide_file", cases["image"]))


@pytest.mark.parametrize(("study", "model"), DEFAULT_MODELS)
def test_raw_files_get_the_pipelines_own_answers(finished, predict, study, model):
    found = predict(f"{study}/{model}", *cases_of(finished, study)["file"])
    saved = table_in(finished.folder / f"reports/{study}/test_cases.csv").query("model == @model")
    method = next(name for name, value in finished.metrics(study)[model].items() if isinstance(value, dict))
    saved = saved.rename(columns=lambda name: name.removeprefix(f"{method}.").removeprefix("predicted_")).reset_index(
        drop=True
    )
    saved["unfamiliar"] = saved["unfamiliar"].str.lower()
    shared = found.columns.intersection(saved.columns)
    assert {"unfamiliar", "review"} < set(shared) & {"unfamiliar", "review", "set", "lower", "safe_area"}
    pd.testing.assert_frame_equal(found[shared], saved[shared], atol=1e-3)


def test_masks_have_the_images_own_size_and_never_overwrite_each_other(finished, predict, tmp_path):
    for folder, file in zip(("a", "b", "b/c"), cases_of(finished, "segmentation")["file"], strict=False):
        (tmp_path / "in" / folder).mkdir(parents=True)
        shutil.copy(file, tmp_path / "in" / folder / "é scan.PNG")
    (tmp_path / "in/._scan.png").write_text("stray")
    found = predict("segmentation/central", tmp_path / "in")
    assert found["mask"].tolist() == ["masks/é scan.png", "masks/é scan-2.png", "masks/é scan-3.png"]
    for row in found.itertuples():
        mask, safe, overlay = (
            np.array(Image.open(tmp_path / "out" / f)) for f in (row.mask, row.safe_mask, row.overlay)
        )
        assert overlay.shape == read_image(row.image).shape == (*mask.shape, 3)
        assert (safe >= mask).all()
        assert read_mask([tmp_path / "out" / row.mask], mask.shape).mean() == pytest.approx(row.area)


def test_a_numbered_name_never_takes_anothers(tmp_path):
    files = [tmp_path / name for name in ("x/a.png", "y/A.jpg", "a-2.png")]
    assert list(unique_stems(files).values()) == ["a", "A-3", "a-2"]


@pytest.mark.parametrize("good", [0, 2])
def test_a_bad_file_gets_its_error_and_the_others_their_answers(finished, predict, tmp_path, good):
    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    with pytest.raises(SystemExit, match="2 of the files got no answer"):
        predict("cellularity/resnet18", tmp_path / "cut.png", "=1+1", *cases_of(finished, "cellularity")["file"][:good])
    found = table_in(tmp_path / "out/predictions.csv")
    assert (found["error"] != "").tolist() == [True, True] + [False] * good
    assert found["image"][1] == "'=1+1"


def test_another_kind_of_image_is_unfamiliar_and_still_answered(finished, predict, tmp_path):
    found = predict("cellularity/resnet18", *cases_of(finished, "segmentation")["file"])
    assert set(found["unfamiliar"]) == {"true"}
    assert found["prediction"].between(0, 1).all()
    assert found["review"].str.contains("unlike the training data").all()
    assert json.loads((tmp_path / "out/summary.json").read_text())["batch_unfamiliar"]


def test_alpha_and_site_choose_the_guarantee(finished, predict):
    files = cases_of(finished, "cellularity")["file"][:5]
    usual, loose = (
        predict("cellularity/resnet18", *files, *options, out=str(index))
        for index, options in enumerate([(), ("--alpha", 0.6)])
    )
    assert ((loose["upper"] - loose["lower"]) < (usual["upper"] - usual["lower"])).all()

    calibration = Model.load(finished.folder / "models/segmentation/central").guarantees.calibrations["risk_site"]
    found = predict("segmentation/central", cases_of(finished, "segmentation")["file"][0], "--site", "SOUTH")
    assert found["safe_cut"][0] == calibration.thresholds(0.2)["south"]


def test_a_mistyped_site_is_refused(predict):
    with pytest.raises(SystemExit, match="no guarantee for the site 'nroth'; it has one for north, south, west"):
        predict("segmentation/central", "any.png", "--site", "nroth")


def test_a_model_of_patches_refuses_a_whole_slide_and_takes_a_tiled_patch(finished, predict, tmp_path):
    patch = read_image(cases_of(finished, "cellularity")["file"][0])
    tifffile.imwrite(tmp_path / "tiled.tif", patch, tile=(64, 64))
    with pytest.raises(SystemExit, match="1 of the files got no answer"):
        predict("cellularity/resnet18", cases_of(finished, "grading")["file"][0], tmp_path / "tiled.tif")
    refused, taken = table_in(tmp_path / "out/predictions.csv")["error"]
    assert ("is a whole slide" in refused, taken) == (True, "")


def test_a_model_trained_on_phantoms_says_so_everywhere(finished, predict, tmp_path, capsys):
    found = predict("cellularity/resnet18", cases_of(finished, "cellularity")["file"][0])
    assert found["trained_on"][0] == "synthetic phantoms"
    assert json.loads((tmp_path / "out/summary.json").read_text())["synthetic"]
    assert "synthetic phantoms" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "target", "edit"),
    [
        ("cellularity/resnet18", "cv2.INTER_AREA", cv2.INTER_NEAREST),
        ("cellularity/resnet18", "coverslip.inputs.image.to_rgb", lambda *given: to_rgb(*given)[..., ::-1]),
        ("cellularity/resnet18", "torch.nn.ReLU.forward", lambda _, values: torch.nn.functional.leaky_relu(values)),
        ("cellularity/resnet18", "coverslip.conformal.threshold.threshold", lambda scores, *_: np.median(scores)),
        ("grading/resnet18", "coverslip.slides.tiles.LEAST_SHARE", 0.5),
        ("grading/resnet18", "torch.Tensor.sigmoid", lambda logits: torch.sigmoid(logits / 1.1)),
        ("segmentation/central", "coverslip.inference.runner.FLIPS", {"horizontal": []}),
    ],
    ids=["resizing", "colours", "a layer", "the threshold", "tiles", "probabilities", "flips"],
)
def test_other_code_than_calibrated_the_model_is_refused(predict, monkeypatch, model, target, edit):
    monkeypatch.setattr(target, edit)
    with pytest.raises(SystemExit, match="than the code that calibrated the model"):
        predict(model, "any.png")


@pytest.mark.parametrize(("study", "model"), DEFAULT_MODELS)
def test_another_devices_rounding_is_not_taken_for_other_code(finished, predict, study, model):
    def jitter(layer, inputs, output):
        return output * (1 + 1e-5 * torch.randn_like(output)) if isinstance(layer, torch.nn.Conv2d) else None

    with torch.nn.modules.module.register_module_forward_hook(jitter):
        assert len(predict(f"{study}/{model}", cases_of(finished, study)["file"][0])) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--method", "aps"], "no method aps"), (["--method", "mondrian_site"], "give --site"), (["--alpha", 2], "alpha")],
)
def test_a_mistaken_option_is_named(predict, options, words):
    with pytest.raises(SystemExit, match=words):
        predict("cellularity/resnet18", "any.png", *options)


def test_nothing_is_written_among_the_inputs_or_over_earlier_results(predict, tmp_path):
    with pytest.raises(SystemExit, match="never writes to its inputs"):
        predict("cellularity/resnet18", tmp_path)
    (tmp_path / "out").write_text("mine")
    with pytest.raises(SystemExit, match="already exists"):
        predict("cellularity/resnet18", "any.png")


def test_a_copied_folder_works_offline_and_is_checked_against_its_hashes(finished, predict, tmp_path):
    model = shutil.copytree(finished.folder / "models/cellularity/resnet18", tmp_path / "copy")
    file = finished.folder / cases_of(finished, "cellularity")["file"][0]
    assert "1 answered" in finished.run("coverslip", "predict", model, file, "--out", tmp_path / "offline")
    (model / "calibration.json").write_text((model / "calibration.json").read_text().replace("0.1", "0.2"))
    with pytest.raises(SystemExit, match=r"calibration\.json is missing or does not match"):
        predict(model, file)
    (model / "manifest.json").write_text('{"format_version": 99, "sha256": {}}')
    with pytest.raises(SystemExit, match="needs a newer Coverslip"):
        predict(model, file)
