"""The choices that are made once for a whole cohort, and the files that hospitals and archives hold."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from ruamel.yaml import YAML

from cohort.folders import make, noise, write_dicom, write_dicom_slide
from coverslip.cohort.cases import Cohort, ModelFacts
from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.images import case_image, read_image
from coverslip.formats.masks import case_mask
from coverslip.formats.raster import Reading
from coverslip.ingest.cohort import ingest
from coverslip.inputs.choice import input_for
from coverslip.serving.files import files_in

LABELS = np.pad(np.array([[1, 1, 2, 255]], "u1").repeat(16, 0).repeat(4, 1), 8)


def run(folder, task="score", slides=False, **settings):
    """As the next stage finds it."""
    ingest(folder, task, IngestSettings(**{"unit": "case"} | settings), slides).save(folder / ".saved")
    return Cohort.load(folder / ".saved")


def listing(folder, *names):
    return make(folder, cases="image,label\n" + "".join(f"{name},{place}\n" for place, name in enumerate(names)))


def paired(folder, **masks):
    make(folder, [f"images/{name}.png" for name in masks])
    (folder / "masks").mkdir()
    for name, mask in masks.items():
        Image.fromarray(mask).save(folder / f"masks/{name}.png")
    return folder


def test_several_mask_values_are_told_and_can_be_chosen_from(tmp_path):
    paired(tmp_path, a=LABELS % 255, b=(LABELS == 1).astype("u1"))
    every, chosen = run(tmp_path, "mask"), run(tmp_path, "mask", lesion_values=[2])
    assert "1 (in 2), 2 (in 1). Each is taken as lesion" in every.facts.notes[0]
    assert "Only 2 is taken" in chosen.facts.notes[0]
    for cohort, areas in [(every, [192, 128]), (chosen, [64, 0])]:
        assert [case_mask(case, (32, 32)).sum() for case in cohort.cases.itertuples()] == areas
        assert (cohort.cases["lesion_share"] * 32**2).tolist() == areas
    assert chosen.facts.for_model().lesion_values == ["2"]


def test_255_beside_label_numbers_needs_a_choice(tmp_path):
    paired(tmp_path, a=LABELS, b=LABELS % 255)
    with pytest.raises(CoverslipError, match=r"lesion or 'ignore'.*lesion_values"):
        run(tmp_path, "mask", leave_out_bad=True)
    assert (run(tmp_path, "mask", lesion_values=[1]).cases["lesion_share"] == 1 / 8).all()


def test_a_site_that_lacks_the_chosen_value_is_not_taken_to_be_healthy(tmp_path):
    paired(tmp_path / "north", a=LABELS)
    paired(tmp_path / "south", a=LABELS == 1)
    with pytest.raises(CoverslipError, match="no mask in south holds 1"):
        run(tmp_path, "mask", lesion_values=[1])


@pytest.mark.parametrize(("orientation", "height", "clear"), [(3, 16, False), (6, 32, False), (6, 16, True)])
def test_a_turned_image_needs_a_mask_that_can_lie_only_one_way(tmp_path, orientation, height, clear):
    paired(tmp_path, a=LABELS[:, :height] == 1)
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = noise("a")[:height] if orientation == 6 else noise("a")[:, :height]
    Image.fromarray(stored).save(tmp_path / "images/a.png", exif=exif)
    if clear:
        assert len(run(tmp_path, "mask").cases) == 1
    else:
        with pytest.raises(CoverslipError, match="different EXIF orientations"):
            run(tmp_path, "mask")


@pytest.fixture
def deep(tmp_path):
    """Two images of 12 bits, and one so dark that 8 would hold it."""
    for name, gain in {"a": 16, "b": 16, "dark": 1}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), noise(name)[..., 0] * np.uint16(gain))
    return listing(tmp_path, "a", "b", "dark")


def test_a_cohort_has_one_white_level(deep):
    with pytest.raises(CoverslipError, match=r"dark.png: its values fit a white level of 255.*ingest.white_level"):
        run(deep)
    assert run(deep, leave_out_bad=True).facts.white_level == 4095
    peaks = [case_image(case).max() for case in run(deep, white_level=4095).cases.itertuples()]
    assert peaks == [228, 228, 14]
    with pytest.raises(CoverslipError, match="nearly black or white"):
        run(deep, white_level=65535)


def test_a_model_keeps_its_white_level_and_refuses_another(deep):
    facts = run(deep, white_level=3700).facts.for_model()
    assert input_for(facts).picture(deep / "a.png").max() == 253
    for model in (facts, facts.but(white_level=None)):
        with pytest.raises(CoverslipError, match="--white-level"):
            input_for(model).picture(deep / "dark.png")
        assert input_for(model).picture(deep / "dark.png", Reading(255)).max() == 229


@pytest.mark.parametrize("ids", [("MRN1", "MRN1", "MRN2"), ("ANON",) * 3])
def test_dicom_names_the_patients_unless_all_are_one(tmp_path, ids):
    for name, patient in zip("abc", ids, strict=True):
        write_dicom(tmp_path / name, noise(name), "RGB", PatientID=patient)
    listing(tmp_path, *"abc")
    if len(set(ids)) == 1:
        with pytest.raises(CoverslipError, match="whose image is whose"):
            run(tmp_path, unit="patient")
    else:
        cohort = run(tmp_path, unit="patient")
        assert tuple(cohort.cases["unit"]) == ids
        assert "MRN" not in cohort.facts.model_dump_json()


def test_dicom_named_by_its_uid_finds_its_mask(tmp_path):
    make(tmp_path, masks=["masks/1.2.3.png", "masks/1.2.4.png"])
    for name in ("1.2.3", "1.2.4"):
        write_dicom(tmp_path / "images" / name, noise(name), "RGB")
    assert [Path(mask).stem for (mask,) in run(tmp_path, "mask").cases["masks"]] == ["1.2.3", "1.2.4"]


def test_a_column_names_the_frame_of_a_clip(tmp_path):
    write_dicom(tmp_path / "a.dcm", np.stack([noise("a"), noise("b")]), "RGB")
    (case,) = run(make(tmp_path, cases="image,label,Frame\na.dcm,1,2\n")).cases.itertuples()
    np.testing.assert_array_equal(case_image(case), noise("b"))


def test_a_file_of_an_unknown_kind_is_not_missing(tmp_path):
    (tmp_path / "a.nii").touch()
    with pytest.raises(CoverslipError, match=r"does not read \(.nii\)"):
        run(listing(tmp_path, "a.nii"))


def test_a_dicom_series_is_one_slide_and_every_level_is_hashed(tmp_path):
    for name in "ab":
        write_dicom_slide(tmp_path, name, noise(name))
    before = run(listing(tmp_path, "a0.dcm", "b1.dcm"), slides=True).cases["sha256"]
    assert files_in([tmp_path], ModelFacts(task="grades")) == (
        [tmp_path / "a0.dcm", tmp_path / "b0.dcm"],
        [tmp_path / "cases.csv"],
    )
    level = tmp_path / "a1.dcm"
    level.write_bytes(level.read_bytes()[:-2] + b"\xff\xff")
    assert (run(tmp_path, slides=True).cases["sha256"] != before).tolist() == [True, False]


def test_a_hamamatsu_slides_jpegs_are_no_cases(tmp_path):
    make(tmp_path, ["a.jpg", "a(1,0).jpg", "a_map.jpg", "other.jpg"])
    keys = "[Virtual Microscope Specimen]\r\nImageFile=a.jpg\r\nImageFile(1,0)=a(1,0).jpg\r\nMapFile=a_map.jpg\r\n"
    (tmp_path / "a.vms").write_text(keys)
    assert files_in([tmp_path], ModelFacts(task="grades")) == ([tmp_path / "a.vms", tmp_path / "other.jpg"], [])


def test_flat_tiffs_are_slides_once_one_is_too_large_for_a_patch(tmp_path):
    listing(tmp_path, "a.tif", "b.tif")
    tifffile.imwrite(tmp_path / "a.tif", noise("a"))
    for width, are_slides in [(4096, False), (4100, True)]:
        tifffile.imwrite(tmp_path / "b.tif", cv2.resize(noise("b"), (width, 64)))
        assert run(tmp_path, slides=True).facts.slides == are_slides


def test_a_slide_far_from_its_cohorts_resolution_is_listed_until_a_column_mends_it(tmp_path, run_stage):
    folder = make(tmp_path / "slides")
    for name, per_centimetre in {"a": 2e4, "b": 2e4, "wrong": 2e3}.items():
        pixels = noise("a").repeat(16, 0).repeat(16, 1)
        tifffile.imwrite(
            folder / f"{name}.tif", pixels, tile=(256, 256), resolution=(per_centimetre,) * 2, resolutionunit=3
        )
    tiles = {"microns_per_pixel": 2, "tile_px": 64, "per_side": 2}
    study = {"task": "score", "data": str(folder), "ingest": {"unit": "case"}, "tiles": tiles}
    YAML().dump({"own": study}, tmp_path / "params.yaml")

    def mosaics(microns):
        make(folder, cases=f"image,label,microns_per_pixel\na,1,\nb,2,\nwrong,3,{microns}\n")
        for step in ("ingest", "tiles", "mosaic"):
            run_stage(tmp_path, step, "own")
        return Cohort.load(tmp_path / "data/generated/own/mosaic")

    with pytest.raises(SystemExit, match=r"wrong.tif states 5 microns a pixel, far from the cohort's usual"):
        mosaics("")
    cohort = mosaics(0.5)
    assert cohort.cases["sha256"].nunique() == 1
    source = input_for(cohort.facts.for_model())
    with pytest.raises(CoverslipError, match="far from"):
        source.picture(folder / "wrong.tif")
    mended = source.picture(folder / "wrong.tif", Reading(microns_per_pixel="0.5"))
    np.testing.assert_array_equal(mended, read_image(tmp_path / cohort.cases["image"][0]))


def test_a_table_may_lie_outside_its_folder_and_is_watched(tmp_path, run_stage):
    folder, table = make(tmp_path / "published", ["a.png"]), tmp_path / "mine.csv"
    YAML().dump({"own": {"ingest": {"table": "mine.csv"}}}, tmp_path / "params.yaml")
    watched = set()
    for label in (1, 2):
        table.write_text(f"image,label\na.png,{label}\n")
        assert run(folder, table=str(table)).cases["label"].tolist() == [label]
        run_stage(tmp_path, "environment")
        watched.add((tmp_path / "data/generated/environment/own/ingest").read_text())
    assert len(watched) == 2


def test_breastpathq_as_its_two_archives_unpack(tmp_path):
    patches = ["train/1_1.tif", "validation/3_1.tif"]
    make(tmp_path / "breastpathq/datasets", patches, train_labels="slide,rid,y\n1,1,0\n")
    make(tmp_path / "breastpathq-test", ["test_patches/9_1.tif"], val_labels="slide,rid,y\n3,1,1\n")
    assert run(tmp_path, unit="slide").cases["split"].tolist() == ["", "test"]


@pytest.mark.parametrize("workbook", [False, True])
def test_breast_as_its_archive_unpacks(public_data, tmp_path, workbook):
    published, name = public_data / "ultrasound/breast", "BrEaST-Lesions_USG-images_and_masks"
    shutil.copytree(published / name, tmp_path / "breast" / f"{name}-Dec-15-2023" / name)
    if workbook:
        shutil.copy(next(published.glob("*.xlsx")), tmp_path / "breast")
    assert run(tmp_path, "mask", unit="patient").cases["unit"].nunique() == 256


def test_classes_that_yaml_takes_for_booleans(tmp_path):
    make(tmp_path, ["a.png", "b.png"], cases="image,label\na,TRUE\nb,FALSE\n")
    assert run(tmp_path, "classes", classes=YAML(typ="safe").load("[FALSE, TRUE]")).cases["label"].tolist() == [1, 0]
