"""The folder layouts that ingest knows, each read into the same list of entries."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from coverslip.cohort.images import find_images, is_hidden
from coverslip.cohort.settings import IngestSettings
from coverslip.cohort.tables import read_table
from coverslip.core.errors import CoverslipError
from coverslip.core.stage import Study

NO_IDS = "the image with its near-duplicates"
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev"], "validation"),
    **dict.fromkeys(["calibration", "cal", "calib"], "calibration"),
    **dict.fromkeys(["test", "testing"], "test"),
}
PATIENT_COLUMNS = ("patient", "patient_id", "patientid")
BUSI_MARK = re.compile(r"_mask(_?\d+)?$")
BREAST_MARK = re.compile(r"_(tumor|other\d*)$")
PAIRED_MARK = re.compile(r"[_ -](mask|gt|seg|anno|label)[_ -]?\d*$|(?<![^/])mask[_ -]")

Pair = tuple[Path, list[Path]]  # an image and its masks


@dataclass
class Entry:
    """A case as its layout lists it. The paths may lack a suffix, and may not exist."""

    image: Path
    origin: str = ""  # the table and row that list it
    masks: list[Path] = field(default_factory=list)
    label: str = ""
    patient: str = ""
    site: str = ""
    split: str = ""
    extra: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    name: str = ""  # this and the next two are set once the files have been looked for
    source: str = ""
    found: bool = False


@dataclass
class Listing:
    layout: str
    entries: list[Entry]
    unit: str = "patient"  # what the entries' `patient` stands for, in plain words
    image_folders: list[Path] | None = None  # where every file must belong to an entry; None for anywhere
    classes: list[str] | None = None  # where the layout fixes them


def recognise(folder: Path, task: Study, settings: IngestSettings) -> Listing | None:
    """The cases of the layout whose top is `folder`, if there is one."""
    layouts: dict[Study, list[Callable[[Path], Listing | None]]] = {
        "grading": [partial(_cases_csv, answer="label"), _panda],
        "cellularity": [partial(_cases_csv, answer="label"), partial(_breastpathq, unit=settings.unit)],
        "segmentation": [partial(_cases_csv, answer="mask"), _bus_bra, _breast_table, _paired, _breast_files, _busi],
    }
    return next(filter(None, (layout(folder) for layout in layouts[task])), None)


def find_layout(folder: Path, task: Study, settings: IngestSettings) -> Listing:
    """The layout of `folder` or of its one sub-folder that has one, since archives unpack into a folder."""
    if listing := recognise(folder, task, settings):
        return listing
    nested = {inner.name: found for inner in subfolders(folder) if (found := recognise(inner, task, settings))}
    if len(nested) > 1:
        raise CoverslipError(f"{folder} holds several datasets ({', '.join(nested)}); list them in one cases.csv")
    if not nested:
        raise CoverslipError(f"{folder} has no cases.csv, and no other layout known for {task}; see docs/your-data.md")
    return nested.popitem()[1]


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def loose(path: Path | str) -> str:
    """A path as people compare it: whatever its letter case, and however its accents and spaces are encoded."""
    return unicodedata.normalize("NFKC", Path(path).as_posix()).casefold()


def _cases_csv(folder: Path, answer: str) -> Listing | None:
    if not (path := _child(folder, "cases.csv", "cases.xlsx")):
        return None
    table = read_table(path, ["image", answer, "site", "split", *PATIENT_COLUMNS])
    table.require("image", answer)
    filled = [column for column in table.cells if (table.cells[column] != "").any()]
    patient = next((column for column in PATIENT_COLUMNS if column in filled), "patient")

    def file(cell: str) -> Path:
        return folder / (cell.strip().replace("\\", "/") or "(blank)")

    entries = []
    for number, row in table.cells.to_dict("index").items():
        entry = Entry(file(row.pop("image")), f"{path.name} row {number}")
        entry.problems += [f"its {name} is blank" for name in (patient, "site") if name in filled and not row[name]]
        if answer == "mask":
            entry.masks = [file(cell) for cell in row.pop("mask").split("|") if cell.strip()]
        else:
            entry.label = row.pop("label")
        entry.patient, entry.site, split = (row.pop(name, "") for name in (patient, "site", "split"))
        entry.split, entry.extra = SPLITS.get(split.casefold(), ""), row
        if split and not entry.split:
            entry.problems.append(f"its split {split!r} is none of train, validation, calibration and test")
        entries.append(entry)
    return Listing("cases.csv", entries, "patient" if patient in filled else NO_IDS)


def _panda(folder: Path) -> Listing | None:
    if not (path := _child(folder, "train.csv")):
        return None
    images = folder / "train_images"
    entries = [
        Entry(images / image, origin, label=grade, site=provider, problems=[] if provider else ["it has no provider"])
        for origin, image, provider, grade in _rows(path, "image_id", "data_provider", "isup_grade")
    ]
    return Listing("PANDA", entries, "the slide with its near-duplicates", [images], list("012345"))


def _breastpathq(folder: Path, unit: str) -> Listing | None:
    datasets = _child(folder, "datasets") or folder
    if not (train_labels := _child(datasets, "train_labels.csv")):
        return None
    val_labels, ids = (_child(datasets, name) or _child(folder, name) for name in ("val_labels.csv", "patient_ids.csv"))
    if unit == "patient" and not ids:
        raise CoverslipError(
            f"{folder}: a patient has several slides, and the labels do not say which. Add patient_ids.csv "
            "(slide,patient_id), or set ingest.unit to slide and accept that a patient may lie in two parts"
        )
    patients = _patients_by_slide(ids) if ids and unit != "slide" else {}
    entries, words = [], "slide" if unit == "slide" else "patient"
    for labels, images, split in ((train_labels, "train", ""), (val_labels, "validation", "test")):
        for origin, slide, region, score in _rows(labels, "slide", "rid", "y") if labels else ():
            entry = Entry(datasets / images / f"{slide}_{region}", origin, label=score, split=split)
            entry.patient = patients.get(slide) or f"slide {slide}"
            if unit == "patient" and not patients.get(slide):
                if split:
                    words = "patient; in the validation folder, the slide"
                else:
                    entry.problems.append(f"patient_ids.csv gives no patient for slide {slide}")
            entries.append(entry)
    return Listing("BreastPathQ", entries, words, [datasets / "train", datasets / "validation"])


def _patients_by_slide(path: Path) -> dict[str, str]:
    patients: dict[str, str] = {}
    for origin, slide, patient in _rows(path, "slide", "patient_id"):
        if patients.setdefault(slide, patient) != patient:
            raise CoverslipError(f"{path.parent / origin}: slide {slide} already has the patient {patients[slide]!r}")
    return patients


def _bus_bra(folder: Path) -> Listing | None:
    if not (path := _child(folder, "bus_data.csv")):
        return None
    entries = []
    for origin, name, patient, device in _rows(path, "id", "case", "device"):
        masks = [folder / "Masks" / name.replace("bus_", "mask_")]
        entry = Entry(folder / "Images" / name, origin, masks, patient=patient, extra={"device": device})
        entry.problems += [] if patient else ["its Case is blank"]
        entries.append(entry)
    return Listing("BUS-BRA", entries)


def _breast_table(folder: Path) -> Listing | None:
    if not (path := _child(folder, "breast-lesions*.xlsx")):
        return None
    images = _child(folder, "*images_and_masks") or folder
    entries = []
    for origin, image, *cells in _rows(path, "image_filename", "mask_tumor_filename", "mask_other_filename"):
        masks = [images / name for cell in cells for name in cell.split("&") if name]
        entries.append(Entry(images / image, origin, masks, patient=Path(image).stem))
    return Listing("BrEaST", entries)


def _breast_files(folder: Path) -> Listing | None:
    """BrEaST without its table. Its normal cases have no mask file."""
    if not _child(folder, "case[0-9]*_tumor.png"):
        return None
    pairs = [pair for pair in _side_by_side(folder, BREAST_MARK) if re.fullmatch(r"case\d+", loose(pair[0].stem))]
    return Listing("BrEaST", [Entry(image, masks=masks, patient=image.stem) for image, masks in pairs])


def _busi(folder: Path) -> Listing | None:
    kinds = [inner for inner in subfolders(folder) if inner.name.casefold() in ("benign", "malignant", "normal")]
    if not any(_child(place, "*_mask.*") for place in (folder, *kinds)):
        return None
    return Listing("BUSI", [_masked(image, masks) for image, masks in _side_by_side(folder, BUSI_MARK)], NO_IDS)


def _paired(folder: Path) -> Listing | None:
    images = _child(folder, "images", "image", "imgs", "img", "original")
    masks = _child(folder, "masks", "mask", "labels", "gt", "ground?truth", "annotations")
    if not (images and masks):
        return None
    pairs = _pair(images, find_images(images), masks, find_images(masks), PAIRED_MARK)
    layout = "Dataset B" if loose(images.name) == "original" else "paired folders"
    return Listing(layout, [_masked(image, found) for image, found in pairs], NO_IDS)


def _masked(image: Path, masks: list[Path]) -> Entry:
    problems = [] if masks else ["it has no mask; an image with no lesion needs an all-black one"]
    return Entry(image, masks=masks, problems=problems)


def _side_by_side(folder: Path, mark: re.Pattern[str]) -> list[Pair]:
    files = find_images(folder)
    masks = {path for path in files if mark.search(loose(path.stem))}
    return _pair(folder, [path for path in files if path not in masks], folder, sorted(masks), mark)


def _pair(
    image_root: Path, images: list[Path], mask_root: Path, masks: list[Path], mark: re.Pattern[str]
) -> list[Pair]:
    """Each image with the masks of the same name, or of that name and a mark such as _mask_1."""
    names = {image: loose(image.relative_to(image_root).with_suffix("")) for image in images}
    known, found = set(names.values()), defaultdict(list)
    for mask in masks:
        name = loose(mask.relative_to(mask_root).with_suffix(""))
        found[name if name in known else mark.sub("", name)].append(mask)
    return [(image, found[name]) for image, name in names.items()]


def _rows(path: Path, *columns: str) -> Iterator[tuple[str, ...]]:
    """For each row, where it is and then its cells in `columns`."""
    table = read_table(path, columns)
    table.require(*columns)
    return ((f"{path.name} row {number}", *cells) for number, *cells in table.cells[list(columns)].itertuples())


def _child(folder: Path, *patterns: str) -> Path | None:
    """What `folder` holds under the first pattern that matches, in any letter case."""
    names = sorted(path.name for path in folder.iterdir() if not is_hidden(path.name))
    return next(
        (folder / name for pattern in patterns for name in names if fnmatchcase(name.casefold(), pattern)), None
    )
