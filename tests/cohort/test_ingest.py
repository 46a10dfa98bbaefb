import shutil
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from cohort.folders import make
from coverslip.cohort.cases import Cohort
from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.ingest.cohort import ingest


def run(folder, task="mask", **settings):
    limits = {"range": (0, 1)} if task == "score" else {}
    return ingest(folder, task, IngestSettings(**{"unit": "case"} | limits | settings), slides=task == "grades")


def reasons(cohort):
    return {each.case: each.reason for each in cohort.facts.left_out}


@pytest.fixture
def sites(tmp_path):
    make(
        tmp_path / "busi/unpacked",
        ["benign/benign (1).png", "normal/tumor_1.png"],
        ["benign/benign (1)_mask.png", "benign/benign (1)_mask_1.png", "normal/tumor_1_mask.png"],
    )
    make(
        tmp_path / "bra",
        ["Images/bus_1-l.png", "Images/bus_1-r.png"],
        ["Masks/mask_1-l.png", "Masks/mask_1-r.png"],
        bus_data="ID,Case,Device\nbus_1-l,1,GE\nbus_1-r,1,GE\n",
    )
    make(tmp_path / "breast", ["case001.png", "case002.png"], ["case001_tumor.png", "case001_other1.png"])
    make(tmp_path / "b", ["original/000001.png"], ["GT/000001.png"])
    make(tmp_path / "paired", ["Images/a.JPG", "Images/b.png"], ["masks/a.bmp", "masks/b_mask.png"])
    make(
        tmp_path / "own",
        ["a.png", "b.png", "c.png"],
        ["1.png", "2.png", "3.png", "4.png"],
        cases="image,mask,patient\na.png,1.png|2.png,1\nb.png,3.png,1\nc.png,,2\nb.png,4.png,1\n",
    )
    return tmp_path


def test_every_segmentation_layout_is_read(sites):
    cohort = run(sites)
    assert cohort.facts.layouts == {
        **{"b": "Dataset B", "bra": "BUS-BRA", "breast": "BrEaST"},
        **{"busi": "BUSI", "own": "cases.csv", "paired": "paired folders"},
    }
    cases = cohort.cases.set_index("case")
    assert cases.index.is_monotonic_increasing
    assert cases["masks"].map(len).tolist() == [1, 1, 1, 2, 0, 2, 1, 2, 2, 0, 1, 1]
    assert (cases["lesion_share"] == cases["masks"].map(len) / 8).all()
    assert cases.loc["bra/Images/bus_1-r.png", ["unit", "site", "device"]].tolist() == ["bra/1", "bra", "GE"]
    assert cases.loc["own/b.png", ["patient", "source", "device"]].tolist() == ["own/1", "own", ""]
    assert cohort.facts.unit.startswith("patient; at b, the image with its near-duplicates; at busi,")


def test_a_site_alone_has_the_rows_that_it_has_among_others(sites):
    pooled = run(sites).cases
    for name, rows in pooled.groupby("source"):
        alone = ingest(sites / name, "mask", IngestSettings(unit="case"), site=name).cases
        pd.testing.assert_frame_equal(alone, rows[alone.columns].reset_index(drop=True))
    assert run(sites / "bra").cases["case"].tolist() == ["bra/Images/bus_1-l.png", "bra/Images/bus_1-r.png"]


def test_a_changed_mask_changes_only_its_own_hash(sites):
    before = run(sites).cases.set_index("case")["sha256"]
    shutil.copy(sites / "own/1.png", sites / "own/4.png")
    after = run(sites).cases.set_index("case")["sha256"]
    assert before.index[before != after].tolist() == ["own/b.png"]


def test_no_file_of_a_site_is_skipped_silently(sites):
    make(sites, ["stray.png", "busi/unpacked/benign/lone.png", "breast/logo.png"], ["paired/masks/orphan.png"])
    (sites / "bra/Masks/mask_1-l.png").unlink()
    shutil.copy(sites / "b/original/000001.png", sites / "own/c.png")
    assert reasons(run(sites, leave_out_bad=True)) == {
        "bra/Images/bus_1-l.png": "its mask Masks/mask_1-l is missing (bus_data.csv row 2)",
        "breast/logo.png": "it is not part of any image and mask pair",
        "busi/unpacked/benign/lone.png": "it has no mask; an image with no lesion needs an all-black one",
        "own/c.png": "it is a near-duplicate of b/original/000001.png, at another site (cases.csv row 4)",
        "paired/masks/orphan.png": "it is not part of any image and mask pair",
        "stray.png": "it lies in no site's folder",
    }


def test_a_site_that_cannot_be_read_is_never_left_out(sites):
    (sites / "empty").mkdir()
    (sites / "linked").symlink_to(sites / "bra")
    (sites / "own/a.png").write_text("broken")
    with pytest.raises(CoverslipError, match=r"(?s)a.png cannot be read.*empty has no cases.csv.*linked is a linked"):
        run(sites, leave_out_bad=True)


def test_all_problems_are_listed_at_once_and_left_out_only_on_request(tmp_path):
    rows = ["good.png,1,p,", "gone.png,1,p,", "twice.png,1,p,", "twice.png,1,p,", "broken.png,7,p,"]
    rows += ["anon.png,1,,", "odd.png,1,p,holdout", ",1,p,"]
    names = ["good.png", "twice.png", "anon.png", "odd.png", "unlisted.png"]
    make(tmp_path, names, cases="\n".join(["image,label,patient,split", *rows]))
    (tmp_path / "broken.png").touch()
    with pytest.raises(CoverslipError, match="leave_out_bad") as refusal:
        run(tmp_path, "score")
    cohort = run(tmp_path, "score", leave_out_bad=True)
    assert cohort.cases["case"].tolist() == ["good.png"]
    expected = {
        "(blank)": ["row 9"],
        "anon.png": ["patient is blank", "row 7"],
        "broken.png": ["label '7'", "cannot be read", "row 6"],
        "gone.png": ["missing", "row 3"],
        "odd.png": ["'holdout'"],
        "twice.png": ["row 5 lists it again"],
        "unlisted.png": ["no row"],
    }
    assert list(reasons(cohort)) == list(expected)
    for case, reason in reasons(cohort).items():
        assert all(words in reason for words in expected[case])
        assert f"{case}: {reason}" in str(refusal.value)


@pytest.mark.parametrize(("table", "message"), [("image,label\n", "no case"), ("image,label\na.png,1\n", "missing")])
def test_a_cohort_needs_a_case(tmp_path, table, message):
    with pytest.raises(CoverslipError, match=message):
        run(make(tmp_path, cases=table), "grades", leave_out_bad=True)


def test_files_that_dvc_would_not_hash_are_refused(tmp_path):
    make(tmp_path / "elsewhere", ["a.png", "b.png"])
    folder = make(tmp_path / "cohort", cases="image,label\nfile.png,0\nlink/a.png,0\n../elsewhere/b.png,0\n")
    (folder / "file.png").symlink_to(tmp_path / "elsewhere/b.png")
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    cohort = run(folder, "score", leave_out_bad=True)
    assert cohort.cases["case"].tolist() == ["file.png"]
    assert "linked folder, where DVC" in reasons(cohort)["link/a.png"]
    assert "outside" in reasons(cohort)[(tmp_path / "elsewhere/b.png").as_posix()]


def test_a_table_from_another_machine_finds_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    accented = unicodedata.normalize("NFD", "x/é b.png")
    table = (
        "Image;Label;Patient ID;Split;Part;Stain\n.\\x\\é b.png;0,5;007;Val;left;H&E\nX\\B.PNG;10%;7;;;\nc;1;NA;TEST;;"
    )
    cohort = run(make(Path("cohort"), [accented, "x/b.png", "c.tif"], cases=table), "score")
    assert cohort.cases[["image", "label", "patient", "split", "user_part", "stain"]].to_numpy().tolist() == [
        ["cohort/c.tif", 1, "NA", "test", "", ""],
        ["cohort/x/b.png", 0.1, "7", "", "", ""],
        [f"cohort/{accented}", 0.5, "007", "validation", "left", "H&E"],
    ]
    cohort.save(tmp_path / "saved")
    pd.testing.assert_frame_equal(Cohort.load(tmp_path / "saved").cases, cohort.cases)


def test_near_duplicates_join_their_patients(tmp_path):
    make(tmp_path, [f"{n}.png" for n in "abcde"], cases="image,label,patient\na,0,3\nb,0,2\nc,0,2\nd,0,1\ne,0,4\n")
    shutil.copy(tmp_path / "a.png", tmp_path / "b.png")
    Image.open(tmp_path / "c.png").point(lambda value: value + 3).save(tmp_path / "d.png")
    cohort = run(tmp_path, "score")
    assert cohort.cases["unit"].tolist() == ["1", "1", "1", "1", "4"]
    assert cohort.facts.duplicates == {"groups": 2, "images": 4}
    published = run(tmp_path, "score", unit="image")
    assert published.cases["unit"].equals(published.cases["case"].rename("unit"))
    assert (cohort.facts.by_patient, published.facts.by_patient) == (True, False)


@pytest.mark.parametrize(
    ("labels", "given", "classes", "indices"),
    [
        (["1.0", "4", "1"], None, ["1", "2", "3", "4"], [0, 3, 0]),
        (["100", "9", "2.5"], None, ["2.5", "9", "100"], [2, 1, 0]),
        (["high", "Low", "low"], ["low", "mid", "high"], ["low", "mid", "high"], [2, 0, 0]),
    ],
)
def test_grades_become_indices(tmp_path, labels, given, classes, indices):
    make(tmp_path, ["a.png", "b.png", "c.png"], cases="image,label\na,{}\nb,{}\nc,{}".format(*labels))
    cohort = run(tmp_path, "grades", classes=given)
    assert (cohort.facts.classes, cohort.cases["label"].tolist()) == (classes, indices)


@pytest.mark.parametrize(
    ("label", "given", "message"),
    [("high", None, "ingest.classes"), ("1", None, "two"), ("2", [0, 1], "none of 0, 1"), ("1", [1, 1.0], "twice")],
)
def test_unusable_grades_are_refused(tmp_path, label, given, message):
    with pytest.raises(CoverslipError, match=message):
        run(make(tmp_path, ["a.png"], cases=f"image,label\na,{label}"), "grades", classes=given)


def test_one_cause_gives_one_message(tmp_path):
    names = [f"{number}.png" for number in range(40)]
    make(tmp_path, names, cases="image,label\n" + "".join(f"{name},grade {name[0]}\n" for name in names))
    with pytest.raises(CoverslipError, match="Likewise 39 more") as refusal:
        run(tmp_path, "grades")
    assert str(refusal.value).count("ingest.classes") == 1


@pytest.mark.parametrize("layout", ["{}", "unpacked/{}", "train/{}"])
def test_one_folder_for_each_class(tmp_path, layout):
    images = [layout.format(name) for name in ("Malignant/p1/a.png", "benign/p2/a.png", "benign/p2/b.png")]
    make(tmp_path, images, [layout.format("benign/p2/b_mask.png")])
    cohort = run(tmp_path, "classes", unit="patient", patient_pattern="(p.)/")
    assert (cohort.facts.classes, cohort.cases["label"].tolist()) == (["benign", "Malignant"], [1, 0, 0])
    assert cohort.cases["unit"].tolist() == ["p1", "p2", "p2"]


def test_sites_with_tables_of_their_own_are_sites_and_no_classes(tmp_path):
    for site, label in {"north": "cyst", "south": "mass"}.items():
        make(tmp_path / site, ["a.png"], cases=f"image,label,patient\na,{label},1")
    cohort = run(tmp_path, "classes")
    assert (cohort.facts.classes, list(cohort.cases["site"])) == (["cyst", "mass"], ["north", "south"])
    make(tmp_path / "scans", ["b.png"])
    with pytest.raises(CoverslipError, match="several datasets"):
        run(tmp_path, "classes")


@pytest.mark.parametrize(("labels", "words"), [(['"1,234"', "5"], "decimals or thousands"), (["50%", "60"], "one way")])
def test_scores_that_could_be_read_two_ways_are_refused(tmp_path, labels, words):
    with pytest.raises(CoverslipError, match=words):
        run(make(tmp_path, ["a.png", "b.png"], cases="image,label\na,{}\nb,{}".format(*labels)), "score", range=None)


def test_the_public_ultrasound_sites_hold_classes_too(public_data):
    bus_bra = run(public_data / "ultrasound/busbra", "classes", unit="patient", label_column="Pathology")
    assert bus_bra.cases.groupby("label")["unit"].nunique().tolist() == [722, 342]
    busi = run(public_data / "ultrasound/busi", "classes", unit="patient")
    assert busi.cases["label"].value_counts().sort_index().tolist() == [437, 210, 133]


def test_one_site_of_a_synthetic_cohort_is_synthetic(tmp_path):
    site = make(tmp_path / "north", ["images/a.png"], ["masks/a.png"])
    assert not run(site).facts.synthetic
    (tmp_path / "SYNTHETIC.txt").touch()
    assert run(site).facts.synthetic


def test_panda_holds_slides_and_nothing_else(tmp_path):
    table = "image_id,data_provider,isup_grade\na,radboud,5\nb,karolinska,2\nc,radboud,0\n"
    slides = ["train_images/a.tiff", "train_images/b.tiff", "train_label_masks/a_mask.tiff"]
    make(tmp_path, ["train_images/c.png"], slides=slides, train=table)
    (tmp_path / "SYNTHETIC.txt").touch()
    cohort = run(tmp_path, "grades", leave_out_bad=True, unit="patient")
    assert cohort.cases[["label", "site"]].to_numpy().tolist() == [[5, "radboud"], [2, "karolinska"]]
    assert (cohort.facts.slides, cohort.facts.synthetic) == (True, True)
    assert list(reasons(cohort)) == ["train_images/c.png"]


def test_breastpathq_needs_its_patients_or_another_unit(tmp_path):
    patches = ["train/1_1.tif", "train/2_1.tif", "validation/3_1.tif"]
    make(tmp_path / "datasets", patches, train_labels="slide,rid,y\n1,1,0\n2,1,0.5\n")
    make(tmp_path, val_labels="slide,rid,y\n3,1,1\n")
    with pytest.raises(CoverslipError, match=r"patient_ids\.csv"):
        run(tmp_path, "score", unit="patient")
    assert run(tmp_path, "score", unit="slide").cases["unit"].tolist() == ["slide 1", "slide 2", "slide 3"]
    with pytest.raises(CoverslipError, match="no patient for slide 2"):
        run(make(tmp_path, patient_ids="slide,patient_id\n1,p\n"), "score")
    cohort = run(make(tmp_path, patient_ids="slide,patient_id\n1,p\n2,p\n"), "score")
    assert cohort.cases[["unit", "split"]].to_numpy().tolist() == [["p", ""], ["p", ""], ["slide 3", "test"]]
    assert cohort.facts.unit == "patient; in the validation folder, the slide"


def test_the_public_ultrasound_sites_keep_their_patients_apart(public_data):
    sites = run(public_data / "ultrasound", unit="patient").cases.groupby("site")
    assert sites.size().to_dict() == {"breast": 256, "busbra": 1875, "busi": 780}
    assert sites["lesion_share"].agg(lambda shares: (shares == 0).sum()).tolist() == [4, 0, 133]
    assert sites["unit"].nunique()[["breast", "busbra"]].tolist() == [256, 1064]


def test_the_public_patches_keep_their_patients_apart(public_data):
    cases = run(public_data / "cellularity/brca-m2c", "score").cases
    assert (len(cases), cases["unit"].nunique()) == (825, 113)
