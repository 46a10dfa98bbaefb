"""The folder layouts that ingest knows, each read into the same list of entries."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from coverslip.cohort.images import find_images, is_hidden
from coverslip.cohort.settings import IngestSettings
from coverslip.cohort.tables import PATIENT_COLUMNS, column_name, read_table
from coverslip.core.errors import CoverslipError
from coverslip.core.stage import Study

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev"], "validation"),
    **dict.fromkeys(["calibration", "cal", "calib"], "calibration"),
    **dict.fromkeys(["test", "testing"], "test"),
}
BUSI_MARK = re.compile(r"_mask(_?\d+)?$")
BUSI_NAME = re.compile(r"(benign|malignant|normal) \(\d+\)")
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
    name: str = ""  # this and the rest are set once the files have been looked for
    inner_name: str = ""  # the path within the layout, which no renaming of the folders around it changes
    source: str = ""
    found: bool = False


@dataclass
class Listing:
    layout: str
    entries: list[Entry]
    unit: str = "patient"  # what the entries' `patient` stands for, in plain words; empty where there is none
    image_folders: list[Path] | None = None  # where every file must belong to an entry; None for anywhere
    classes: list[str] | None = None  # where the layout fixes them
    public: bool = False  # a published dataset, whose lack of patients no user can mend
    states_split: bool = False  # so that folders called train and test say nothing more
    top: Path = Path()


def recognise(folder: Path, task: Study, settings: IngestSettings) -> Listing | None:
    """The cases of the layout whose top is `folder`, if there is one."""
    labelled, masked = (partial(_cases_csv, answer=answer, settings=settings) for answer in ("label", "mask"))
    layouts: dict[Study, list[Callable[[Path], Listing | None]]] = {
        "grading": [labelled, _panda],
        "cellularity": [labelled, partial(_breastpathq, unit=settings.unit)],
        "segmentation": [masked, _bus_bra, _breast_table, _paired, _breast_files, _busi],
    }
    listing = next(filter(None, (layout(folder) for layout in layouts[task])), None)
    return listing and replace(listing, top=folder)


def find_layout(folder: Path, task: Study, settings: IngestSettings) -> Listing:
    """The layout of `folder`, of its folders for each part, or of the one folder that an archive unpacked into."""
    if listing := recognise(folder, task, settings):
        return listing
    if parts := part_folders(folder):
        return _parts_together(folder, [find_layout(part, task, settings) for part in parts])
    nested = {inner.name: found for inner in subfolders(folder) if (found := recognise(inner, task, settings))}
    if len(nested) > 1:
        raise CoverslipError(f"{folder} holds several datasets ({', '.join(nested)}); list them in one cases.csv")
    if not nested:
        raise CoverslipError(f"{folder} has no cases.csv, and no other layout known for {task}; see docs/your-data.md")
    return nested.popitem()[1]


def part_folders(folder: Path) -> list[Path]:
    """The sub-folders, where they are called train, test and the like. They are a split, and no hospitals."""
    inner = subfolders(folder)
    parts = [path for path in inner if path.name.casefold() in SPLITS]
    if parts and (others := [path.name for path in inner if path not in parts and find_images(path)]):
        raise CoverslipError(
            f"{folder} holds {parts[0].name}/, which names a part of a split, beside {others[0]}/, which does not. "
            "Give each site its own folders for the parts, or list the cases in a cases.csv"
        )
    return parts


def _parts_together(folder: Path, parts: list[Listing]) -> Listing:
    entries = [entry for part in parts for entry in part.entries]
    unit = parts[0].unit if len({part.unit for part in parts}) == 1 else ""
    searched = [place for part in parts for place in part.image_folders or [part.top]]
    public = all(part.public for part in parts)
    return Listing(parts[0].layout, entries, unit, searched, parts[0].classes, public, top=folder)


def split_by_folders(listing: Listing) -> list[str]:
    """Mark the entries that lie in folders called train, test and the like, and return the parts so named."""
    named = [
        next((SPLITS[name] for name in Path(loose(entry.inner_name)).parts[:-1] if name in SPLITS), "")
        for entry in listing.entries
    ]
    if listing.states_split or len(set(named)) < 2:
        return []
    for entry, part in zip(listing.entries, named, strict=True):
        entry.split = entry.split or part
    return [part for part in dict.fromkeys(SPLITS.values()) if part in named]


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def loose(path: Path | str) -> str:
    """A path as people compare it: whatever its letter case, and however its accents and spaces are encoded."""
    return unicodedata.normalize("NFKC", Path(path).as_posix()).casefold()


def _cases_csv(folder: Path, answer: str, settings: IngestSettings) -> Listing | None:
    if not (path := _child(folder, "cases.csv", "cases.xlsx")):
        return None
    chosen = [column_name(settings.patient_column)] if settings.patient_column else []
    table = read_table(path, ["image", answer, "site", "split", *PATIENT_COLUMNS])
    table.require("image", answer, *chosen)
    filled = [column for column in table.cells if table.is_filled(column)]
    patient = table.patient_column(*chosen) or ""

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
        entry.patient = row.get(patient, "")
        entry.site, split, _ = (row.pop(name, "") for name in ("site", "split", patient or "patient"))
        entry.split, entry.extra = SPLITS.get(split.casefold(), ""), row
        if split and not entry.split:
            entry.problems.append(f"its split {split!r} is none of train, validation, calibration and test")
        entries.append(entry)
    return Listing("cases.csv", entries, "patient" if patient else "", states_split="split" in table.headers)


def _panda(folder: Path) -> Listing | None:
    if not (path := _child(folder, "train.csv")):
        return None
    images = folder / "train_images"
    entries = [
        Entry(images / image, origin, label=grade, site=provider, problems=[] if provider else ["it has no provider"])
        for origin, image, provider, grade in _rows(path, "image_id", "data_provider", "isup_grade")
    ]
    return Listing("PANDA", entries, "", [images], list("012345"), public=True)


def _breastpathq(folder: Path, unit: str) -> Listing | None:
    datasets = _child(folder, "datasets") or folder
    if not (train_labels := _child(datasets, "train_labels.csv")):
        return None
    val_labels, ids = (_child(datasets, name) or _child(folder, name) for name in ("val_labels.csv", "patient_ids.csv"))
    if unit == "case":
        unit = "patient" if ids else "slide"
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
    return Listing("BreastPathQ", entries, words, [datasets / "train", datasets / "validation"], states_split=True)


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
    entries = [_masked(image, masks) for image, masks in _side_by_side(folder, BUSI_MARK)]
    return Listing("BUSI", entries, "", public=_mostly_named(entries, BUSI_NAME))


def _paired(folder: Path) -> Listing | None:
    images = _child(folder, "images", "image", "imgs", "img", "original")
    masks = _child(folder, "masks", "mask", "labels", "gt", "ground?truth", "annotations")
    if not (images and masks):
        return None
    pairs = _pair(images, find_images(images), masks, find_images(masks), PAIRED_MARK)
    layout = "Dataset B" if loose(images.name) == "original" else "paired folders"
    entries = [_masked(image, found) for image, found in pairs]
    return Listing(layout, entries, "", public=layout == "Dataset B" and _mostly_named(entries, re.compile(r"\d{6}")))


def _mostly_named(entries: list[Entry], name: re.Pattern[str]) -> bool:
    """Whether these are the published files, and not a user's own in the same layout."""
    return 2 * sum(bool(name.fullmatch(entry.image.stem)) for entry in entries) >= len(entries)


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
