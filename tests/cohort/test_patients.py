import shutil

import numpy as np
import pytest

from cohort.folders import make
from coverslip.cohort.units import counted, reworded
from coverslip.config.ingest import IngestSettings
from coverslip.config.split import SplitSettings
from coverslip.core.errors import CoverslipError
from coverslip.ingest.cohort import ingest
from coverslip.splitting.parts import split

IMAGES = ["p1_a.png", "p1_b.png", "p2_a.png"]


def run(folder, task="score", **settings):
    return ingest(folder, task, IngestSettings(**settings))


def labelled(folder, column, cells):
    rows = [f"{image},0,{cell}" for image, cell in zip(IMAGES, cells, strict=True)]
    return make(folder, IMAGES, cases="\n".join([f"image,label,{column}", *rows]))


def paired(folder, names):
    for name in names:
        make(folder, [f"images/{name}"], [f"masks/{name}"])
    return folder


def parts(folder):
    cohort = run(folder, "mask", unit="case")
    cohort.cases["blur"] = np.arange(len(cohort.cases))
    return split(cohort, SplitSettings()).cases["part"].tolist()


@pytest.mark.parametrize(("column", "cells"), [("MRN", "112"), ("subject_id", "112"), ("patient", ["", "", ""])])
def test_a_cohort_without_patients_stops_before_any_image_is_read(tmp_path, column, cells):
    labelled(tmp_path, column, cells)
    (tmp_path / IMAGES[0]).write_text("no image")
    with pytest.raises(CoverslipError, match=r"(?s)patient_column.*patient_pattern.*unit: case") as refusal:
        run(tmp_path, leave_out_bad=True)
    assert "cannot be read" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "units", "noun"),
    [
        ({"patient_column": "Mrn"}, ["7", "7", "8"], "patients"),
        ({"patient_pattern": r"^(p\d+)_"}, ["p1", "p1", "p2"], "patients"),
        ({"unit": "case"}, IMAGES, "images"),
    ],
)
def test_the_three_ways_on(tmp_path, settings, units, noun):
    cohort = run(labelled(tmp_path, "MRN", "778"), **settings)
    assert (cohort.cases["unit"].tolist(), counted(cohort.facts.unit)) == (units, noun)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"patient_column": "subject"}, "no column 'subject'"),
        ({"patient_pattern": "(x)"}, "fits no image"),
        ({"patient_pattern": "(p1)"}, r"p2_a.png: ingest.patient_pattern finds no patient"),
        ({"patient_pattern": "p1"}, "put brackets"),
        ({"patient_pattern": "("}, "not a regular expression"),
    ],
)
def test_a_mistaken_way_names_itself(tmp_path, settings, words):
    with pytest.raises(ValueError, match=words):
        run(labelled(tmp_path, "MRN", "778"), **settings)


def test_only_published_files_may_lack_patients(tmp_path):
    busi = make(tmp_path / "busi", ["benign/benign (1).png"], ["benign/benign (1)_mask.png"])
    assert counted(run(busi, "mask").facts.unit) == "images"
    for own in (make(tmp_path / "a", ["benign/x.png"], ["benign/x_mask.png"]), paired(tmp_path / "b", ["x.png"])):
        with pytest.raises(CoverslipError, match="whose image is whose"):
            run(own, "mask")
    mixed = run(tmp_path, "mask", patient_pattern="(x)")
    assert counted(mixed.facts.unit) == "patients or images"
    assert mixed.facts.notes[0].startswith("1 patient ids occur in more than one site folder")


@pytest.mark.parametrize("other", ["p1", "P1\N{ZERO WIDTH SPACE}", "P\N{SOFT HYPHEN}1", "P 1", "\uff301"])
@pytest.mark.parametrize("column", ["patient", "site"])
def test_names_that_look_alike_are_listed(tmp_path, column, other):
    with pytest.raises(CoverslipError, match="differ only in letter case") as refusal:
        run(labelled(tmp_path, column, ["P1", other, "P2"]), unit="case", leave_out_bad=True)
    assert repr(other) in str(refusal.value)


def test_a_sites_name_is_never_reworded():
    assert reworded("too few patients in site 'in patients'", "images") == "too few images in site 'in patients'"


@pytest.mark.parametrize("layout", ["{part}/{kind}", "{kind}/{part}", "north/{part}/{kind}"])
def test_folders_called_train_and_test_are_a_split_and_no_hospitals(tmp_path, layout):
    for part in ("Train", "test"):
        make(tmp_path, *([f"{layout.format(part=part, kind=kind)}/1.png"] for kind in ("images", "masks")))
    cohort = run(tmp_path, "mask", unit="case")
    assert (cohort.cases["split"].tolist(), cohort.cases["site"].nunique()) == (["train", "test"], 1)
    assert "taken as your split" in cohort.facts.notes[0]


def test_a_part_among_hospitals_is_ambiguous(tmp_path):
    for name in ("north", "test"):
        paired(tmp_path / name, ["1.png"])
    with pytest.raises(CoverslipError, match="test/, which names a part of a split, beside north/"):
        run(tmp_path, "mask", unit="case")


def test_renaming_the_folders_around_a_cohort_keeps_its_split(tmp_path):
    paired(tmp_path / "sites/north/unpacked", [f"{number}.png" for number in range(30)])
    before = parts(tmp_path / "sites")
    shutil.move(tmp_path / "sites/north/unpacked", tmp_path / "renamed")
    assert parts(tmp_path / "renamed") == before


def test_a_study_of_patches_refuses_whole_slides(finished, tmp_path):
    shutil.copy(next(finished.generated("grading/phantoms").rglob("*.tiff")), tmp_path / "a.tiff")
    with pytest.raises(CoverslipError, match="is a whole slide"):
        run(make(tmp_path, cases="image,label,patient\na,0,p"))
