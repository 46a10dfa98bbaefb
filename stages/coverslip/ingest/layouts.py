"""The layouts in which users bring their own cases."""

import re
from pathlib import Path

from coverslip.config.ingest import IngestSettings
from coverslip.formats.files import find_images
from coverslip.formats.names import SPLITS, column_name
from coverslip.formats.tables import PATIENT_COLUMNS, read_table
from coverslip.ingest.entries import Entry, Listing
from coverslip.ingest.folders import (
    BUSI_NAME,
    MASK_MARK,
    child,
    loose,
    masked,
    mostly_named,
    pair_up,
    side_by_side,
    subfolders,
)

PAIRED_MARK = re.compile(r"[_ -](mask|gt|seg|anno|label)[_ -]?\d*$|(?<![^/])mask[_ -]")
IMAGE_FOLDERS = ("images", "image", "imgs", "img", "original")
MASK_FOLDERS = ("masks", "mask", "labels", "gt", "ground?truth", "annotations")


def labelled_table(folder: Path, settings: IngestSettings) -> Listing | None:
    column = column_name(settings.label_column or "label")
    listing = _cases_table(folder, column, settings)
    for entry in listing.entries if listing else []:
        entry.label = entry.extra.pop(column)
    return listing


def masked_table(folder: Path, settings: IngestSettings) -> Listing | None:
    listing = _cases_table(folder, "mask", settings)
    for entry in listing.entries if listing else []:
        entry.masks = [_path(folder, cell) for cell in entry.extra.pop("mask").split("|") if cell.strip()]
    return listing


def _cases_table(folder: Path, truth_column: str, settings: IngestSettings) -> Listing | None:
    """The truth is left among each entry's extra columns."""
    if not (path := Path(settings.table) if settings.table else child(folder, "cases.csv", "cases.xlsx")):
        return None
    chosen = [column_name(settings.patient_column)] if settings.patient_column else []
    table = read_table(path, ["image", truth_column, "site", "split", *PATIENT_COLUMNS])
    table.require("image", truth_column, *chosen)
    patient = table.patient_column(*chosen)
    required = [column for column in (patient, "site") if column and table.is_filled(column)]
    entries = []
    for number, row in table.cells.to_dict("index").items():
        entry = Entry(_path(folder, row.pop("image")), f"{path.name} row {number}", extra=row)
        entry.problems += [f"its {column} is blank" for column in required if not row[column]]
        entry.patient = row.pop(patient or "patient", "")
        entry.site = row.pop("site", "")
        split = row.pop("split", "")
        entry.split = SPLITS.get(split.casefold(), "")
        if split and not entry.split:
            entry.problems.append(f"its split {split!r} is none of train, validation, calibration and test")
        entries.append(entry)
    return Listing("cases.csv", entries, "patient" if patient else "", states_split="split" in table.headers)


def _path(folder: Path, cell: str) -> Path:
    return folder / (cell.strip().replace("\\", "/") or "(blank)")


def paired_folders(folder: Path, settings: IngestSettings) -> Listing | None:
    images = child(folder, *IMAGE_FOLDERS)
    masks = child(folder, *MASK_FOLDERS)
    if not (images and masks):
        return None
    entries = [masked(*pair) for pair in pair_up(images, find_images(images), masks, find_images(masks), PAIRED_MARK)]
    if loose(images.name) == "original":
        return Listing("Dataset B", entries, "", public=mostly_named(entries, re.compile(r"\d{6}")))
    return Listing("paired folders", entries, "")


def class_folders(folder: Path, settings: IngestSettings) -> Listing | None:
    """A sub-folder for each class. Masks that lie beside their images, as BUSI's do, are no cases."""
    if not _may_name_classes(folder):
        return None
    entries = [
        Entry(image, masks=masks, label=inner.name)
        for inner in subfolders(folder)
        for image, masks in side_by_side(inner, MASK_MARK)
    ]
    if len({entry.label for entry in entries}) < 2:
        return None
    return Listing("class folders", entries, "", public=mostly_named(entries, BUSI_NAME))


def _may_name_classes(folder: Path) -> bool:
    """Not where the sub-folders are parts of a split, images and their masks, or cohorts with tables of their own."""
    inner = subfolders(folder)
    names_a_part = any(path.name.casefold() in SPLITS for path in inner)
    has_tables = any(child(path, "*.csv", "*.xlsx") for path in inner)
    return not (names_a_part or has_tables or child(folder, *IMAGE_FOLDERS, *MASK_FOLDERS))
