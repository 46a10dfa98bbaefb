"""Public datasets, as their publishers laid them out."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from coverslip.config.ingest import IngestSettings
from coverslip.core.errors import CoverslipError
from coverslip.formats.names import column_name
from coverslip.ingest.entries import Entry, Listing
from coverslip.ingest.folders import (
    BUSI_NAME,
    MASK_MARK,
    child,
    loose,
    masked,
    mostly_named,
    side_by_side,
    subfolders,
    table_rows,
)

BREAST_MARK = re.compile(r"_(tumor|other\d*)$")
BREAST_IMAGES = "*images_and_masks*"  # the archive's folder, and the one within it


def panda(folder: Path, settings: IngestSettings) -> Listing | None:
    if not (path := child(folder, "train.csv")):
        return None
    images = folder / "train_images"
    entries = [
        Entry(images / image, origin, label=grade, site=provider, problems=[] if provider else ["it has no provider"])
        for origin, image, provider, grade in table_rows(path, "image_id", "data_provider", "isup_grade")
    ]
    return Listing("PANDA", entries, "", [images], list("012345"), public=True)


def breastpathq(folder: Path, settings: IngestSettings) -> Listing | None:
    archive = _inner(folder, "breastpathq")
    datasets = _inner(archive, "datasets")
    if not (train_labels := child(datasets, "train_labels.csv")):
        return None
    places = (datasets, archive, folder, _inner(folder, "breastpathq?test"))
    val_labels, ids = (_first_in(places, name) for name in ("val_labels.csv", "patient_ids.csv"))
    unit = settings.unit
    if unit == "case":
        unit = "patient" if ids else "slide"
    if unit == "patient" and not ids:
        raise CoverslipError(
            f"{folder}: a patient has several slides, and the labels do not say which. Add patient_ids.csv "
            "(slide,patient_id), or set ingest.unit to slide and accept that a patient may lie in two parts"
        )
    patients = _patients_by_slide(ids) if ids and unit != "slide" else {}
    entries = []
    words = "slide" if unit == "slide" else "patient"
    for labels, images, split in ((train_labels, "train", ""), (val_labels, "validation", "test")):
        for origin, slide, region, score in table_rows(labels, "slide", "rid", "y") if labels else ():
            entry = Entry(datasets / images / f"{slide}_{region}", origin, label=score, split=split)
            entry.patient = patients.get(slide) or f"slide {slide}"
            if unit == "patient" and not patients.get(slide):
                if split:
                    words = "patient; in the validation folder, the slide"
                else:
                    entry.problems.append(f"patient_ids.csv gives no patient for slide {slide}")
            entries.append(entry)
    return Listing("BreastPathQ", entries, words, [datasets / "train", datasets / "validation"], states_split=True)


def _inner(folder: Path, pattern: str) -> Path:
    """The sub-folder of that name, which an archive unpacks into, or else the folder itself."""
    return next((inner for inner in subfolders(folder) if fnmatchcase(inner.name.casefold(), pattern)), folder)


def _first_in(folders: Iterable[Path], name: str) -> Path | None:
    return next(filter(None, (child(folder, name) for folder in folders)), None)


def _patients_by_slide(path: Path) -> dict[str, str]:
    patients: dict[str, str] = {}
    for origin, slide, patient in table_rows(path, "slide", "patient_id"):
        if patients.setdefault(slide, patient) != patient:
            raise CoverslipError(f"{path.parent / origin}: slide {slide} already has the patient {patients[slide]!r}")
    return patients


def bus_bra(folder: Path, settings: IngestSettings) -> Listing | None:
    if not (path := child(folder, "bus_data.csv")):
        return None
    entries = []
    for origin, name, patient, device in table_rows(path, "id", "case", "device"):
        masks = [folder / "Masks" / name.replace("bus_", "mask_")]
        entry = Entry(folder / "Images" / name, origin, masks, patient=patient, extra={"device": device})
        entry.problems += [] if patient else ["its Case is blank"]
        entries.append(entry)
    return Listing("BUS-BRA", entries)


def bus_bra_labels(folder: Path, settings: IngestSettings) -> Listing | None:
    """BUS-BRA's images with one of its table's columns as their label."""
    path = child(folder, "bus_data.csv")
    listing = bus_bra(folder, settings)
    if not (path and listing):
        return None
    if not settings.label_column:
        raise CoverslipError(f"{folder} is BUS-BRA: name its label in ingest.label_column, such as Pathology or BIRADS")
    labels = table_rows(path, column_name(settings.label_column))
    for entry, (_, label) in zip(listing.entries, labels, strict=True):
        entry.label = label
        entry.masks = []
    listing.image_folders = [folder / "Images"]
    return listing


def breast_table(folder: Path, settings: IngestSettings) -> Listing | None:
    if not (path := child(folder, "breast-lesions*.xlsx")):
        return None
    images = _inner(_inner(folder, BREAST_IMAGES), BREAST_IMAGES)
    entries = []
    for origin, image, *cells in table_rows(path, "image_filename", "mask_tumor_filename", "mask_other_filename"):
        masks = [images / name for cell in cells for name in cell.split("&") if name]
        entries.append(Entry(images / image, origin, masks, patient=Path(image).stem))
    return Listing("BrEaST", entries)


def breast_files(folder: Path, settings: IngestSettings) -> Listing | None:
    """BrEaST without its table. Its normal cases have no mask file."""
    if fnmatchcase(folder.name.casefold(), BREAST_IMAGES):
        folder = _inner(folder, BREAST_IMAGES)
    if not child(folder, "case[0-9]*_tumor.png"):
        return None
    pairs = [pair for pair in side_by_side(folder, BREAST_MARK) if re.fullmatch(r"case\d+", loose(pair[0].stem))]
    return Listing("BrEaST", [Entry(image, masks=masks, patient=image.stem) for image, masks in pairs])


def busi(folder: Path, settings: IngestSettings) -> Listing | None:
    kinds = [inner for inner in subfolders(folder) if inner.name.casefold() in ("benign", "malignant", "normal")]
    if not any(child(place, "*_mask.*") for place in (folder, *kinds)):
        return None
    entries = [masked(image, masks) for image, masks in side_by_side(folder, MASK_MARK)]
    return Listing("BUSI", entries, "", public=mostly_named(entries, BUSI_NAME))
